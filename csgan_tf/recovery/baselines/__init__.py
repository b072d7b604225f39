"""Classical recovery methods, for comparison and for use without training."""
