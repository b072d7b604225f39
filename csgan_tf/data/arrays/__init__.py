"""Files of numbers: matrices and measurements."""
