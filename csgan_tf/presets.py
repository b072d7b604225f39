"""The values that a method and --preset give to settings that were left unset.

Each function takes the method's `Config` with only the given settings in it. A value for a
setting that the method lacks is dropped.
"""

import math
from collections.abc import Callable
from typing import Any

from csgan_tf.errors import InputError

Values = dict[str, Any]

# The sizes at which the values were tuned: a digit, and a 64x64 colour face.
_SMALL, _LARGE = 28 * 28, 64 * 64 * 3
# The photograph prior is also trained to stop after this many rounds.
FAST_ROUNDS = 2
# Pixel values in one batch, and in all that it can train on in about two minutes.
_PHOTO_BATCH, _PHOTO_BUDGET = 2**15, 2**24
# z holds all that so few say. Stages then add little, and their time is better spent on examples.
_FEW_MEASUREMENTS = 16
_SHORT_SEARCH = {"restarts": 2, "search_steps": 30}


def _by_size(config: Any, small: float, large: float, reach: float = 1.0) -> Any:
    """A value that moves smoothly with the image's size, up to `reach` times as far as `large`."""
    size = math.prod(config.image_shape or [_SMALL])
    share = min(max(math.log(size / _SMALL) / math.log(_LARGE / _SMALL), 0.0), reach)
    value = small * (large / small) ** share
    return round(value) if isinstance(small, int) else float(f"{value:.3g}")


def _unrolled(config: Any) -> Values:
    if config.preset == "paper":
        raise InputError("The papers have no unrolled method; add --method=csgan or vae.")
    values: Values = {"latent_dim": 64, "classifier": True, "learning_rate": 1.5e-3}
    values |= {"error_map": True, "stranger_share": 1 / 5}
    values |= {"draft_weight": 0.3, "weight_decay": 1.0, "gauge_pace": 6.0}
    values |= {"early_stop_share": 0.4} if config.learns_patterns else {}
    values |= {"search_steps": 60, "search_rate": 0.1, "restarts": 1, "prior_weight": 10.0}
    values |= {"steps": 4000, "batch_size": _by_size(config, 32, 8, 2)}
    if config.refinement == "covariance":
        values |= {"width": 48, "depth": 2, "cg_steps": 1}
        values |= {} if config.blocks else {"stages": 3, "steps": 10_000}
    else:  # Under variances, the data steps do most of the work.
        values |= {"stages": 12, "depth": 0, "cg_steps": 5}
        values |= {} if config.preset == "fast" else _by_measurements(config, values["batch_size"])
    if config.blocks:
        values |= {"batch_size": 18, "steps": 20_000}
    if config.preset == "fast":
        values |= {"stages": 3, "width": 16, "depth": 0, "inner_steps": 0}
        values |= {"cg_steps": min(3, values["cg_steps"])}
    return values


def _by_measurements(config: Any, batch_size: int) -> Values:
    if not config.blocks and (config.num_measurements or math.inf) <= _FEW_MEASUREMENTS:
        return {"stages": 3, "batch_size": 3 * batch_size}
    # Over a long training, whole stages of plain rectifiers can fall silent for good.
    values = {"leak": 0.1}
    if config.learns_patterns:  # Rows that are cut short make the gradient noisier.
        return values | {"learning_rate": 7e-4}
    return values | {"overlooked_noise_weight": 0.05}


def _photo(config: Any) -> Values:
    if config.preset == "paper":
        raise InputError("The papers have no photograph prior; add --method=csgan or vae.")
    size = math.prod(config.image_shape or [_SMALL])
    batch_size = max(1, _PHOTO_BATCH // size)
    steps = max(30, _PHOTO_BUDGET // (batch_size * size))
    values: Values = {"batch_size": batch_size, "steps": steps, "learning_rate": 2e-4}
    return values | ({"rounds": FAST_ROUNDS} if config.preset == "fast" else {})


def _pretraining(config: Any) -> Values:
    validation = {"blocks": True, "image_shape": (32, 32, 3), "noise_std": 0.0}
    return _photo(config) | validation | {"batch_size": 8, "steps": 25_000, "learning_rate": 4e-4}


def _gan(config: Any, prior_weight: float, search_rate: float) -> Values:
    if config.preset == "paper":
        return _released_gan_settings(config)
    # Rows of y tell a discriminator little enough as it is, so they get no noise.
    on_rows = config.method == "csgan" and config.learns_from_measurements
    return {
        # The misfit grows with the pixels, and the hold on z must keep up.
        "prior_weight": _by_size(config, prior_weight, 16 * prior_weight),
        "search_rate": _by_size(config, search_rate, 0.1),
        "latent_dim": _by_size(config, 20, 50),
        "steps": _by_size(config, 16_000, 3000),
        "inner_steps": _by_size(config, 10, 5),
        "inner_rate": _by_size(config, 1.0, 0.3),
        "learning_rate": 3e-3 if on_rows else _by_size(config, 1e-3, 3e-3),
        "critic_noise": 0.0 if on_rows else _by_size(config, 1.5, 0.2),
    } | (_SHORT_SEARCH if config.preset == "fast" else {})


def _csgan(config: Any) -> Values:
    values = _gan(config, prior_weight=1.0, search_rate=1.0)
    if not config.contrastive_weight:
        return values
    # Fewer restarts pay for the latents of more images.
    many_latents: Values = {"restarts": 6, "classifier_examples": 25_000}
    return ({} if config.preset == "paper" else many_latents) | values | {"classifier": True}


def _dcgan(config: Any) -> Values:
    # Nothing taught this G to be searched, so z needs a firmer hold and shorter steps.
    return _gan(config, prior_weight=15.0, search_rate=0.2)


def _vae(config: Any) -> Values:
    values: Values = {"steps": 15_000, "batch_size": 100, "inner_steps": 3, "inner_rate": 0.05}
    values |= {"search_rate": 0.1, "restarts": 3, "prior_weight": 5.0}
    by_preset: dict[str, Values] = {
        "fast": {**_SHORT_SEARCH},
        "paper": {"learning_rate": 1e-3, "whiten": False},
    }
    return values | by_preset.get(config.preset, {})


def _released_gan_settings(config: Any) -> Values:
    """The settings of the CSGAN authors' code."""
    data_set = config.data if config.paper_data == "auto" else config.paper_data
    epochs, batch_size = 25, 32 if getattr(config, "contrastive_weight", 0) else 64
    training_images = 162_770 if data_set == "celeb_a" else 50_000
    values: Values = {
        "width": 64,
        "steps": epochs * (training_images // batch_size),
        "batch_size": batch_size,
        "learning_rate": 2e-4,
        "inner_steps": 40 if config.learns_from_measurements else 20,
        "prior_weight": 0.01,
        "generator_updates": 2,
        "stabilize": False,
        "whiten": False,
    }
    if data_set == "fashion_mnist":
        values |= {"latent_dim": 100, "search_rate": 0.1}
    if data_set == "celeb_a":
        values |= {"latent_dim": 100, "prior_weight": 0.1, "noise_std": 0.005}
        values |= {"restarts": 2, "search_steps": 500, "search_rate": 0.1}
    return values


VALUES: dict[str, Callable[[Any], Values]] = {
    "unrolled": _unrolled,
    "photo": _photo,
    "pretraining": _pretraining,
    "csgan": _csgan,
    "dcgan": _dcgan,
    "vae": _vae,
    "csvae": _vae,
}
