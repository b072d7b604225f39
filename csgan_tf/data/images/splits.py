"""Which pictures belong to train, validation and test."""

import numpy as np

from csgan_tf.data.images.pictures import Source
from csgan_tf.errors import InputError

_HELD_OUT_SHARE = 0.05
_MAX_HELD_OUT = 1000
_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_named(name: str) -> str | None:
    """The split that a folder or archive of this name holds."""
    return _SPLIT_NAMES.get(name.lower().removesuffix(".zip"))


def split_indices(source: Source, split: str, needs_validation: bool) -> np.ndarray:
    """The pictures of `split`. Without `needs_validation`, none are taken from train for it."""
    everything = np.arange(source.pictures.count)
    if split == "all":
        return everything
    parts = dict(source.splits)
    if not parts:
        test = _held_out(source.pictures.digests(), from_top=False, keep=2)
        parts = {"train": everything[~test], "test": everything[test]}
    if needs_validation and split != "test" and "train" in parts and "validation" not in parts:
        train, spare = parts["train"], source.spare
        if spare is None:
            spare = train[_held_out(source.pictures.digests()[train], from_top=True, keep=1)]
        parts.update(train=np.setdiff1d(train, spare), validation=spare)
    if len(parts.get(split, ())):
        return parts[split]
    fix = {
        "train": "Give --data a source with training images",
        "validation": "Add images, or give --validation_data",
        "test": "Give --data the test images, or use --split=all",
    }[split]
    held = ", ".join(f"{len(part)} in {name}" for name, part in parts.items() if len(part))
    raise InputError(f"{source.pictures.label} has no {split} images (only {held}). {fix}.")


def _held_out(digests: np.ndarray, from_top: bool, keep: int) -> np.ndarray:
    """A mask of the pictures whose hashes lie at one end of the range, leaving `keep` or more.

    A picture's place depends on its content alone. So copies stay together, and new pictures can
    push an old one out of the held-out part but cannot pull one in.
    """
    if len(np.unique(digests)) <= keep:  # Only copies: nothing but position tells them apart.
        digests = np.arange(len(digests), dtype=np.uint64)
    places = _uniform(digests)
    places = 1 - places if from_top else places
    ranked = np.unique(places)
    count = min(max(1, int(np.sum(ranked < _HELD_OUT_SHARE))), _MAX_HELD_OUT, len(ranked) - keep)
    return np.isin(places, ranked[: max(0, count)])


def _uniform(digests: np.ndarray) -> np.ndarray:
    """Spreads hashes over [0, 1) with SplitMix64's finaliser, as file digests begin with a size."""
    bits = digests.astype(np.uint64)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> 31)) >> 11) / 2.0**53
