"""The weights that come with the package: the `best.npz` of a run of `--method=pretraining`."""

import functools
import re
from pathlib import Path

from csgan_tf.archives import Arrays, read_arrays
from csgan_tf.models.state import Networks, named_variables, set_state
from csgan_tf.networks.layers import constructing
from csgan_tf.networks.photo import PhotoNetwork

WEIGHTS_FILE = Path(__file__).with_name("shipped.npz")
_ROUND = re.compile(r"(?<=^photo\.rounds\.)\d+")


@functools.cache
def shipped_weights() -> Arrays:
    return read_arrays(WEIGHTS_FILE)


@functools.cache
def shipped_network() -> PhotoNetwork:
    """Shared by everything that recovers with it, so it is never to be trained."""
    with constructing(seed=0):
        network = PhotoNetwork(count_rounds(shipped_weights()))
    load_rounds(network, shipped_weights())
    return network


def as_networks(network: PhotoNetwork) -> Networks:
    return {"photo": network}


def count_rounds(weights: Arrays) -> int:
    return len({found[0] for key in weights if (found := _ROUND.search(key))})


def load_rounds(network: PhotoNetwork, weights: Arrays) -> None:
    """Rounds that the weights lack start as copies of their last, which is how a network grows."""
    last, variables = count_rounds(weights) - 1, named_variables(as_networks(network))
    sources = {key: _ROUND.sub(lambda at: str(min(int(at[0]), last)), key) for key in variables}
    set_state(variables, {key: weights[each] for key, each in sources.items() if each in weights})
