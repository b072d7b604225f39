"""Scores of pictures."""

import numpy as np


def psnr(mse: np.ndarray) -> np.ndarray:
    """In dB for a peak of 1. A perfect image counts as 100 dB."""
    return -10 * np.log10(np.maximum(mse, 1e-10))
