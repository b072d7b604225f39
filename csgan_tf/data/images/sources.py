"""Opens what `--data` names, and gives one split of it."""

import collections
import dataclasses
import re
from pathlib import Path

import numpy as np

from csgan_tf.archives import read_arrays
from csgan_tf.config import SPLITS
from csgan_tf.data import levels
from csgan_tf.data.arrays import files as arrays
from csgan_tf.data.decoding import IMAGE_SUFFIXES
from csgan_tf.data.images import idx, pixels
from csgan_tf.data.images.image_arrays import open_image_array
from csgan_tf.data.images.image_files import open_image_files
from csgan_tf.data.images.image_set import CELEBA_SIZE, Fitter, ImageSet
from csgan_tf.data.images.pictures import (
    SURVEYED_VALUES,
    ArrayPictures,
    Pictures,
    Source,
    number_classes,
    surveyed_indices,
)
from csgan_tf.data.images.splits import split_indices
from csgan_tf.data.images.tfds_sets import open_tfds
from csgan_tf.data.reading import check_choice, notice, shape_text
from csgan_tf.errors import InputError
from csgan_tf.sensing.limits import check_image_size

__all__ = ["SAMPLE_PATH", "DataSpec", "ImageSet", "open_split"]

SAMPLE_PATH = Path(__file__).parents[1] / "sample.npz"
_TFDS_NAME = re.compile(r"[a-z]\w*(/[\w.-]+)?(:[\d.*]+)?")


@dataclasses.dataclass(frozen=True)
class DataSpec:
    """Where images come from (--data, --validation_data) and how they are read.

    With `blocks`, pictures keep their sizes and `image_shape` is that of one block.
    """

    source: str
    validation_source: str | None = None
    image_shape: tuple[int, int, int] | None = None
    pixel_range: str = "auto"
    blocks: bool = False


def open_split(spec: DataSpec, split: str) -> ImageSet:
    """The images of `train`, `validation`, `test` or `all`."""
    check_choice("--split", split, SPLITS)
    if spec.image_shape is not None:
        spec = dataclasses.replace(spec, image_shape=_checked(spec.image_shape, "--image_shape is"))
    elif spec.blocks:
        raise InputError("--blocks needs the size of a block. Give it as in --image_shape=32,32,1.")
    source = _open(spec.source, spec)
    shape = spec.image_shape or _own_shape(source.pictures)
    if split == "validation" and spec.validation_source:
        other = _open(spec.validation_source, dataclasses.replace(spec, image_shape=shape))
        source, split = _with_classes(other, source.class_names), "all"
    indices = split_indices(source, split, needs_validation=not spec.validation_source)
    return ImageSet(source, Fitter(source.pictures, shape, spec.blocks), indices)


def _open(name: str, spec: DataSpec) -> Source:
    pixel_range = levels.parse_range(spec.pixel_range)
    if name == "sample":
        return _open_sample()
    if not name:
        raise InputError("--data is empty. Give a folder, a file, a TFDS name or sample.")
    path, _ = arrays.split_spec(name)
    if path.is_dir() and idx.find_idx_files(path):
        return idx.open_idx(path)
    if path.is_dir() or (path.is_file() and path.suffix.lower() in (".zip", *IMAGE_SUFFIXES)):
        return open_image_files(path, pixel_range)
    if path.exists():
        return open_image_array(name, spec.image_shape, pixel_range, spec.blocks)
    if _TFDS_NAME.fullmatch(name) and not any(
        name.lower().endswith(suffix) for suffix in (".zip", *arrays.READERS)
    ):
        return open_tfds(name, pixel_range)
    raise InputError(f"{name} does not exist. Check the path, or try --data=sample.")


def _open_sample() -> Source:
    sample = read_arrays(SAMPLE_PATH)
    images, labels = sample["images"][..., None], sample["labels"]
    train, spare = np.arange(9000), np.arange(8000, 9000)
    splits = {"train": train, "test": np.arange(9000, 10000)}
    pictures = ArrayPictures("sample", len(images), images.__getitem__)
    return Source(pictures, splits, *number_classes(labels), spare=spare)


def _own_shape(pictures: Pictures) -> pixels.Shape:
    """The most common size, in colour if any picture is."""
    shapes: list[tuple[int, ...]] = [pictures.shape] if pictures.shape else []
    if not shapes:
        budget = SURVEYED_VALUES
        for index in surveyed_indices(pictures.count):
            picture = pictures.load(index)
            shapes.append(picture.shape)
            if (budget := budget - picture.size) < 0:
                break
    size = collections.Counter(shape[:2] for shape in shapes).most_common(1)[0][0]
    size = (64, 64) if size == CELEBA_SIZE else size
    channels = max(shape[2] for shape in shapes)
    return _checked((*size, channels), f"The pictures in {pictures.label} are")


def _checked(shape: tuple[int, ...], subject: str) -> pixels.Shape:
    if len(shape) != 3 or min(shape) < 1:
        raise InputError(f"{subject} {shape_text(shape)}. Write it as in --image_shape=28,28,1.")
    height, width, channels = map(int, shape)
    fix = f"resize with --image_shape=64,64,{channels}, or add --blocks for blocks of that size"
    check_image_size(shape, fix, subject)
    return height, width, channels


def _with_classes(source: Source, class_names: tuple[str, ...]) -> Source:
    """`source` with the numbering of the training data's classes."""
    if source.labels is None or not class_names:
        return dataclasses.replace(source, labels=None, class_names=())
    numbers = {name: number for number, name in enumerate(class_names)}
    if unknown := [name for name in source.class_names if name not in numbers]:
        notice(
            f"{source.pictures.label}: --data has no class {unknown[0]}, so labels are unused.",
            leaves_out=True,
        )
    # The last entry keeps -1, the mark of an unlabelled picture, as it is.
    table = np.array([*(numbers.get(name, -1) for name in source.class_names), -1], np.int32)
    return dataclasses.replace(source, labels=table[source.labels], class_names=class_names)
