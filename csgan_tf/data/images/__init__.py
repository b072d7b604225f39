"""Sources of pictures, and their splits."""
