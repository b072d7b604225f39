"""A prior opened for use, and the directory that stores a trained one."""
