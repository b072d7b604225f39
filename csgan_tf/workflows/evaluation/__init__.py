"""Simulated measurements, scores and pictures."""
