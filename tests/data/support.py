"""Writing small image sources, and reading them back."""

import numpy as np
from PIL import Image

from csgan_tf.data.images.sources import DataSpec, open_split

SPLITS = ("train", "validation", "test")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def fill(folder, seeds):
    for seed in seeds:
        save(folder / f"{seed}.png", noise(4, 4, seed=seed))
    return folder


def opened(path, split="all", **options):
    return open_split(DataSpec(str(path), **options), split)


def everything(path, **options):
    images = opened(path, **options)
    return images.read(range(len(images)))
