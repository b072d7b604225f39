"""The Keras models and their training steps."""
