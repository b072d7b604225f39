"""Layers only: no losses, no training."""
