"""A folder of IDX files, the format of MNIST and Fashion-MNIST, as a source."""

import gzip
import re
from pathlib import Path

import numpy as np

from csgan_tf.data.images.pictures import ArrayPictures, Source, number_classes
from csgan_tf.data.reading import reading
from csgan_tf.errors import InputError

_NAME = re.compile(r"(train|t10k|test)-(images|labels)[-.]idx\d-ubyte(\.gz)?$")


def find_idx_files(folder: Path) -> dict[tuple[str, str], Path]:
    """The files by (train or test, images or labels). Empty for any other kind of folder."""
    files: dict[tuple[str, str], Path] = {}
    prefixes = set()
    for path in sorted(folder.glob("[!.]*-ubyte*")):
        if (match := _NAME.search(path.name)) and path.is_file():
            files.setdefault(("train" if match[1] == "train" else "test", match[2]), path)
            prefixes.add(path.name[: match.start()])
    if len(prefixes) > 1:
        raise InputError(f"{folder} holds several IDX data sets. Give --data a folder with one.")
    return files if any(kind == "images" for _, kind in files) else {}


def read_idx(path: Path, rank: int) -> np.ndarray:
    with reading(path, "Download it again."):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if data[:4] != bytes([0, 0, 8, rank]):
            raise ValueError(f"it is not an IDX file of bytes with {rank} axes")
        shape = np.frombuffer(data, ">u4", rank, offset=4)
        return np.frombuffer(data, np.uint8, offset=4 + 4 * rank).reshape(shape)


def open_idx(folder: Path) -> Source:
    files = find_idx_files(folder)
    images: list[np.ndarray] = []
    labels, splits, labelled = [], {}, []
    for split in ("train", "test"):
        if (split, "images") not in files:
            continue
        start = sum(map(len, images))
        images.append(read_idx(files[split, "images"], rank=3))
        splits[split] = start + np.arange(len(images[-1]))
        if (split, "labels") in files:
            labels.append(read_idx(files[split, "labels"], rank=1))
            labelled.append(splits[split])
            if len(labels[-1]) != len(images[-1]):
                raise InputError(
                    f"{files[split, 'labels']} has {len(labels[-1])} labels for "
                    f"{len(images[-1])} images. Use the files of one data set."
                )
    with reading(folder, "Use the files of one data set."):
        stack = np.concatenate(images)[..., None]
        pictures = ArrayPictures(str(folder), len(stack), stack.__getitem__)
    train = splits.get("train", np.arange(0))
    # The last 10,000 of MNIST's 60,000 are the paper's validation set.
    spare = train[-(len(train) // 6) :] if len(train) >= 6 else None
    if not labels:
        return Source(pictures, splits, spare=spare)
    numbers = np.full(len(stack), -1, np.int32)
    numbers[np.concatenate(labelled)], names = number_classes(np.concatenate(labels))
    return Source(pictures, splits, numbers, names, spare=spare)
