import os

# Before TensorFlow loads, or it logs a traceback for every error that a test provokes.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
