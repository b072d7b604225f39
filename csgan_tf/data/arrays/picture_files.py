"""Picture files as arrays, for masks, blur kernels, patterns and blurred pictures."""

from pathlib import Path

import numpy as np

from csgan_tf.data import levels
from csgan_tf.data.arrays.stored import StoredArray
from csgan_tf.data.decoding import IMAGE_SUFFIXES, open_frames
from csgan_tf.data.names import is_hidden, natural
from csgan_tf.data.reading import shape_text
from csgan_tf.errors import InputError


def picture_arrays(path: Path) -> dict[str, StoredArray]:
    """One picture `[H, W]` or `[H, W, 3]`, or a stack of those from a folder or a TIFF's pages.

    Integers are scaled so that white is 1, and floats are left as they are.
    """
    frames: list[np.ndarray] = []
    for file in _pictures_in(path) if path.is_dir() else [path]:
        for frame in open_frames(file, str(file)):
            if frames and frame.shape[:2] != frames[0].shape[:2]:
                raise InputError(
                    f"{file} is {shape_text(frame.shape[:2])}, but the pictures before it are "
                    f"{shape_text(frames[0].shape[:2])}. Keep only pictures of one size there."
                )
            frames.append(levels.grey_if_so(levels.drop_alpha(frame)))
    is_binary = max(frame.max() for frame in frames) == 1  # Saved as 0 and 1, not as 0 and 255.
    values = np.empty((len(frames), *max(frame.shape for frame in frames)))
    for row, frame in zip(values, frames, strict=True):
        is_scaled = is_binary or frame.dtype.kind == "f"
        row[:] = frame if is_scaled else frame / np.iinfo(frame.dtype).max
    values = values[..., 0] if values.shape[-1] == 1 else values
    is_stack = path.is_dir() or len(frames) > 1
    array = StoredArray.of(str(path), values if is_stack else values[0])
    array.is_stack = is_stack
    if frames[0].dtype.kind != "f":
        array.white = np.iinfo(frames[0].dtype).max
        array.stretch = array.white if is_binary else 1
    return {path.stem: array}


def _pictures_in(folder: Path) -> list[Path]:
    names = sorted((file.name for file in folder.iterdir()), key=natural)
    names = [name for name in names if name.lower().endswith(IMAGE_SUFFIXES)]
    if not (files := [folder / name for name in names if not is_hidden(name)]):
        raise InputError(f"{folder} is a folder with no pictures. Give the path of an array file.")
    return files
