"""Variables as named NumPy arrays, which is how a run stores them."""

from collections.abc import Iterator, Mapping, Sequence

import keras
import numpy as np

from csgan_tf.errors import InputError

Groups = Mapping[str, Sequence[keras.Variable]]


def get_state(groups: Groups) -> dict[str, np.ndarray]:
    return {key: variable.numpy() for key, variable in _keyed(groups)}


def set_state(groups: Groups, arrays: Mapping[str, np.ndarray]) -> None:
    for key, variable in _keyed(groups):
        if key not in arrays or arrays[key].shape != tuple(variable.shape):
            raise InputError(
                f"The stored weights ({key}) do not fit the run's configuration. "
                "Undo any edit of run.json, or restore the run from a copy."
            )
        variable.assign(arrays[key])


def _keyed(groups: Groups) -> Iterator[tuple[str, keras.Variable]]:
    # Keras numbers its own names by how many layers the process has made, so they are no keys.
    for name, variables in groups.items():
        for index, variable in enumerate(variables):
            yield f"{name}.{index}", variable
