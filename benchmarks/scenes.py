"""The pictures that the shipped prior is scored on, float32 in [0, 1]."""

from pathlib import Path
from typing import Any

import numpy as np

from csgan_tf.data.images.sources import DataSpec, open_split

SMALL = 32, 32, 1
_SEEDS = {"train": 0, "validation": 1, "test": 2}


def pictures(path: Path) -> list[np.ndarray]:
    """In grey, each at its own size."""
    images = open_split(DataSpec(str(path), image_shape=SMALL, blocks=True), "all")
    return [images.picture(index) for index in range(len(images))]


def resized(path: Path, shape: Any) -> np.ndarray:
    images = open_split(DataSpec(str(path), image_shape=shape), "all")
    return images.read(np.arange(len(images)))


def photographs(path: Path, shape: tuple[int, int, int], count: int) -> np.ndarray:
    """The middles of the first so many."""
    images = open_split(DataSpec(str(path), image_shape=shape, blocks=True), "all")
    chosen = np.arange(count) % len(images)
    return np.stack([images.patch(int(index), shape[:2], (0.5, 0.5)) for index in chosen])


def of_each_kind(shared: str, split: str, count: int) -> dict[str, np.ndarray]:
    """Small scenes. The drawn ones share no code with those that the prior learned from."""
    generator, side = np.random.default_rng(_SEEDS[split]), SMALL[0]
    photos = {"train": "train", "validation": "validation", "test": "kodak"}[split]
    digits = open_split(DataSpec(f"{shared}/data/mnist"), split).read(np.arange(count))
    return {
        "photographs": photographs(Path(shared, f"data/photos/{photos}.zip"), SMALL, 2 * count),
        "digits": np.pad(digits, [(0, 0), (2, 2), (2, 2), (0, 0)]),
        "phantoms": np.stack([_phantom(generator, side) for _ in range(count)]),
        "points": np.stack([_points(generator, side) for _ in range(count)]),
    }


def _phantom(generator: np.random.Generator, side: int) -> np.ndarray:
    """Flat ellipses inside a bright rim."""
    down, across = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    reach = np.hypot(down / generator.uniform(0.8, 0.95), across / generator.uniform(0.6, 0.8))
    image = np.select([reach < 0.85, reach < 1], [0.25, 1.0])
    for _ in range(4):
        centre, radii = generator.uniform(-0.35, 0.35, 2), generator.uniform(0.1, 0.3, 2)
        inside = np.hypot((down - centre[0]) / radii[0], (across - centre[1]) / radii[1]) < 1
        image[inside] = generator.uniform(0, 0.7)
    return image.astype(np.float32)[..., None]


def _points(generator: np.random.Generator, side: int) -> np.ndarray:
    image = np.zeros(side * side, np.float32)
    image[generator.choice(image.size, 8, replace=False)] = generator.uniform(0.5, 1, 8)
    return image.reshape(side, side, 1)
