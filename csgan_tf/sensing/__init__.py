"""Measurement operators and their noise: y = A x + noise."""
