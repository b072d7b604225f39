"""An operator with its gain, offset and noise, and what a file of y says about them."""
