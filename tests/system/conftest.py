import functools

import numpy as np
import pytest

from tests.system.support import TINY, Trained, for_method, spots


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The settings of a tiny run on labelled 8x8 images."""
    path = tmp_path_factory.mktemp("data") / "spots.npz"
    images, labels = spots(200)
    np.savez(path, images=images, labels=labels)
    return TINY | {"data": str(path)}


@pytest.fixture(scope="session")
def trained(tmp_path_factory, tiny):
    """Gives the tiny run of a method with some settings changed, training each only once."""

    @functools.cache
    def train(method, **changes):
        return Trained(tmp_path_factory.mktemp(method), for_method(method, tiny) | changes)

    return train
