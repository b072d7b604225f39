"""Picture files as arrays, for masks, blur kernels, patterns and blurred pictures."""

from pathlib import Path

import numpy as np

from csgan_tf.data import levels
from csgan_tf.data.arrays.stored import StoredArray
from csgan_tf.data.decoding import decode_samples, grey_if_so


def picture_arrays(path: Path) -> dict[str, StoredArray]:
    """`[H, W]` or `[H, W, 3]`. Integers are scaled to 0..1, and floats are left as they are."""
    values = levels.drop_alpha(np.atleast_3d(decode_samples(path.read_bytes(), str(path))))
    values = grey_if_so(values)
    if values.dtype.kind in "iu":
        values = values / np.iinfo(values.dtype).max
    return {
        path.stem: StoredArray.of(str(path), values[..., 0] if values.shape[-1] == 1 else values)
    }
