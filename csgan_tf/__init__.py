"""Compressed sensing with generative priors."""
