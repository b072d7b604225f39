"""How much work a cell gets."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class Budget:
    """`preset` is that of the papers' methods, and `settings` override every method's."""

    name: str
    meaning: str
    num_images: int
    preset: str = "default"
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)


_TINY = {
    "steps": 3,
    "validate_every": 3,
    "batch_size": 8,
    "width": 4,
    "stages": 1,
    "inner_steps": 1,
    "generator_updates": 1,
    "cg_steps": 1,
    "search_steps": 3,
    "restarts": 1,
    "classifier_examples": 32,
}

BUDGETS = {
    budget.name: budget
    for budget in (
        Budget(
            "smoke", "three steps of tiny networks, so the figures mean nothing", 8, settings=_TINY
        ),
        # A GAN's search over the paper's 1,000 test images would outlast its training.
        Budget(
            "quick", "each method's default preset, far shorter than the authors' training", 250
        ),
        Budget("paper", "the authors' released settings", 1000, preset="paper"),
    )
}
