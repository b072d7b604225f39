"""A TensorFlow Datasets image set as a source."""

import contextlib
import functools
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from csgan_tf.data import levels
from csgan_tf.data.decoding import open_frames
from csgan_tf.data.images.encoded import EncodedPictures, file_digest
from csgan_tf.data.images.pictures import Source
from csgan_tf.data.images.splits import split_named
from csgan_tf.data.reading import notice, reading
from csgan_tf.errors import InputError

# Seconds to connect, and to wait for the next bytes.
_TIMEOUT = (4, 20)


def open_tfds(name: str, pixel_range: levels.Range | None) -> Source:
    """Indexes the prepared records, because TFDS's own reader has no random access to them."""
    import tensorflow as tf
    import tensorflow_datasets as tfds

    try:
        builder = tfds.builder(name)
    except (tfds.core.DatasetNotFoundError, ValueError) as error:
        raise InputError(
            f"{name} is not a file, a folder or the name of a TFDS data set. "
            "Check the path given to --data, or try --data=sample."
        ) from error
    image_key = _feature(builder, tfds.features.Image, "image")
    label_key = _feature(builder, tfds.features.ClassLabel, "label")
    if image_key is None:
        raise InputError(f"The TFDS set {name} has no images. Give --data an image set.")
    if not builder.is_prepared():
        _prepare(builder)

    def features(record: bytes) -> Any:
        return tf.train.Example.FromString(record).features.feature

    places: list[tuple[Path, int, int]] = []
    digests, labels, splits = [], [], {}
    with reading(builder.data_dir, "Delete that folder, so that it is prepared again as TFRecord."):
        for split, info in builder.info.splits.items():
            start = len(places)
            for path in map(Path, info.filepaths):
                for offset, record in _records(path):
                    example = features(record)
                    image = example[image_key].bytes_list.value[0]
                    places.append((path, offset, len(record)))
                    digests.append(file_digest(len(image), zlib.crc32(image)))
                    labels.append(example[label_key].int64_list.value[0] if label_key else -1)
            if known := split_named(str(split)):
                splits[known] = np.arange(start, len(places))

    def decode(index: int) -> np.ndarray:
        path, offset, size = places[index]
        with reading(path), path.open("rb") as file:
            file.seek(offset)
            image = features(file.read(size))[image_key].bytes_list.value[0]
        return open_frames(image, f"{index} of {name}")[0]

    pictures = EncodedPictures(
        name, decode, np.array(digests, np.uint64), pixel_range, covers_bytes=True
    )
    if label_key is None:
        return Source(pictures, splits)
    class_names = tuple(builder.info.features[label_key].names)
    return Source(pictures, splits, np.array(labels, np.int32), class_names)


def _feature(builder: Any, kind: type, usual: str) -> str | None:
    """The name of a feature of this kind, the usual one where there are several."""
    features = builder.info.features
    named = features.items() if hasattr(features, "items") else ()
    keys = [key for key, feature in named if isinstance(feature, kind)]
    return usual if usual in keys else next(iter(keys), None)


def _prepare(builder: Any) -> None:
    notice(f"Downloading and preparing {builder.name} in {builder.data_dir}.")
    fix = (
        "Check the network, or set TFDS_DATA_DIR to a prepared copy, or give --data a folder of "
        "its images or IDX files. --data=sample needs no download."
    )
    with reading(f"the TFDS set {builder.name}, as its download failed", fix), _impatient():
        try:
            builder.download_and_prepare()
        except (AssertionError, FileNotFoundError, ValueError) as error:
            if not (steps := builder.MANUAL_DOWNLOAD_INSTRUCTIONS):
                raise
            cause = " ".join(str(error).split())
            steps = " ".join(steps.split())
            raise InputError(
                f"The TFDS set {builder.name} must be downloaded by hand. "
                + (cause if steps in cause else f"{cause} {steps}")
            ) from error


@contextlib.contextmanager
def _impatient() -> Iterator[None]:
    """Left alone, TFDS retries for minutes and waits on a silent host for ever."""
    import requests
    from tensorflow_datasets.core.download import downloader

    # TFDS has no setting for either, so both are swapped for the length of the download.
    patient = downloader.MAX_RETRIES, requests.Session.get
    get = functools.partialmethod(requests.Session.get, timeout=_TIMEOUT)
    session: Any = requests.Session
    downloader.MAX_RETRIES, session.get = 1, get
    try:
        yield
    finally:
        # After one file has failed, a thread that starts late would find the patient settings.
        pool = downloader.get_downloader(max_simultaneous_downloads=None)._executor
        pool.shutdown(cancel_futures=True)
        downloader.get_downloader.cache_clear()
        downloader.MAX_RETRIES, session.get = patient


def _records(path: Path) -> Iterator[tuple[int, bytes]]:
    """The offset and bytes of each TFRecord: a length, its checksum, the data, its checksum."""
    with path.open("rb") as file:
        while header := file.read(12):
            size, _ = struct.unpack("<QI", header)
            yield file.tell(), file.read(size)
            file.read(4)
