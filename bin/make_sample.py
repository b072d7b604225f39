#!/usr/bin/env python3
"""Rebuilds the shipped `sample` from a folder of MNIST's IDX files."""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from csgan_tf import atomic
from csgan_tf.data import levels
from csgan_tf.data.images.sources import SAMPLE_PATH, DataSpec, open_split
from csgan_tf.errors import InputError

COUNT = 10_000
CREDIT = (
    "The first 10,000 training digits of the MNIST database of handwritten digits, "
    "by Yann LeCun, Corinna Cortes and Christopher J. C. Burges."
)


def make_sample(folder: str, output: Path) -> None:
    train = open_split(DataSpec(folder), "train")
    if len(train) < COUNT or train.labels is None or train.image_shape != (28, 28, 1):
        raise InputError(f"{folder} is not MNIST. Give the folder of its four IDX files.")
    images = levels.from_unit(train.read(np.arange(COUNT))[..., 0], np.uint8)
    labels = train.labels[:COUNT].astype(np.uint8)
    with atomic.staged(output) as staging, staging.open("wb") as file:
        np.savez_compressed(file, images=images, labels=labels, credit=CREDIT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds train-images-idx3-ubyte.gz and its labels")
    parser.add_argument("--output", type=Path, default=SAMPLE_PATH)
    arguments = parser.parse_args()
    try:
        make_sample(arguments.folder, arguments.output)
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
