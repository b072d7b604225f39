"""What the commands do, as library calls."""
