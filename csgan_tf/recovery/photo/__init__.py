"""The photograph prior: one network for every operator."""
