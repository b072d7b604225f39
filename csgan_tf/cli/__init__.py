"""Flags, then one library call. Nothing here imports TensorFlow until the flags are read."""
