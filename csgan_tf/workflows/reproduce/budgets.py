"""How much work a cell gets."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class Budget:
    """What `--budget` names.

    Attributes:
        preset: that of the papers' methods.
        settings: override every method's.
        steps: by method, for grey images and for colour ones. Others keep their preset's.
        contrastive_weight: the authors' 600 swamps the default preset's shorter inner loop.
    """

    name: str
    meaning: str
    num_images: int
    preset: str = "default"
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    steps: Mapping[str, tuple[int, int]] = dataclasses.field(default_factory=dict)
    contrastive_weight: float = 40.0

    def applied_to(self, settings: Mapping[str, Any], is_colour: bool) -> dict[str, Any]:
        """A cell's own settings, with this budget's."""
        method = settings["method"]
        preset = "default" if method in ("unrolled", "photo") else self.preset
        values = {"preset": preset, **self.settings}
        if method in self.steps:
            values["steps"] = self.steps[method][is_colour]
        values |= settings
        if values.get("contrastive_weight"):
            values["contrastive_weight"] = self.contrastive_weight
        return values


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
        Budget(
            "quick",
            "narrow networks and a few minutes a cell, far less than the authors' training",
            1000,
            settings={"restarts": 3, "classifier_examples": 3000, "validate_every": 500},
            steps={"csgan": (2500, 1000), "dcgan": (2500, 1000), "unrolled": (1500, 600)},
        ),
        Budget("paper", "the authors' released settings", 1000, "paper", contrastive_weight=600.0),
    )
}
