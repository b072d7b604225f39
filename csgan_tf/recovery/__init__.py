"""From measurements to images, given a prior."""
