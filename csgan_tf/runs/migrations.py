"""Reading the files of earlier run formats as those of the present one."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from csgan_tf.archives import Arrays
from csgan_tf.config import CONFIGS

FORMAT_VERSION = 2


def present_description(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of run.json. Format 1 held every method's settings, and not which were given."""
    if stored["format_version"] == 1:
        config = CONFIGS[stored["config"]["method"]].own(stored["config"])
        fingerprints = {
            name: each for name, each in stored["fingerprints"].items() if name != "operator"
        }
        return stored | {"config": config, "fingerprints": fingerprints, "given": []}
    return stored


def weights_by_name(arrays: Arrays, names: Sequence[str]) -> Arrays:
    """Format 1 numbered each network's weights, as in `generator.0`, in the order of `names`.

    Each file shows its own format, since a run that was begun in format 1 may go on in a later one.
    """
    counts: dict[str, int] = collections.Counter()
    renamed = dict(arrays)
    for name in names:
        group = name.partition(".")[0]
        if (numbered := f"{group}.{counts[group]}") in renamed:
            renamed[name] = renamed.pop(numbered)
        counts[group] += 1
    renamed.setdefault("statistics.num_pictures", np.zeros((), np.float32))  # It had no count.
    return renamed
