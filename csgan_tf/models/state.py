"""Variables by name, which is how a run stores them."""

from collections.abc import Iterator, Mapping, Sequence

import keras
import numpy as np

from csgan_tf.errors import InputError

Networks = dict[str, keras.layers.Layer | Sequence[keras.Variable]]
Variables = dict[str, keras.Variable]


def named_variables(networks: Networks) -> Variables:
    """Keyed by the attributes that lead to each, as in `corrector_0.middle.1.kernel`.

    Keras numbers its own names by how many layers the process has made, so they are no keys.
    """
    variables = {}
    for group, network in networks.items():
        is_layer = isinstance(network, keras.layers.Layer)
        owners = dict(_owners(network, group)) if is_layer else {}
        for variable in network.weights if is_layer else network:  # type: ignore[union-attr]
            variables[f"{owners.get(id(variable), group)}.{variable.name}"] = variable
    return variables


def get_state(variables: Variables) -> dict[str, np.ndarray]:
    return {key: variable.numpy() for key, variable in variables.items()}


def fits(variables: Variables, arrays: Mapping[str, np.ndarray]) -> bool:
    return all(
        key in arrays and arrays[key].shape == tuple(each.shape) for key, each in variables.items()
    )


def set_state(variables: Variables, arrays: Mapping[str, np.ndarray]) -> None:
    for key, variable in variables.items():
        if not fits({key: variable}, arrays):
            raise InputError(
                f"The stored weights ({key}) do not fit the run's configuration. "
                "Undo any edit of run.json, or restore the run from a copy."
            )
        variable.assign(arrays[key])


def _owners(node: object, path: str) -> Iterator[tuple[int, str]]:
    """The id of each variable with the path of each layer that holds it, the innermost last."""
    children: dict[object, object] = {}
    if isinstance(node, keras.Sequential | list):
        children.update(enumerate(getattr(node, "layers", node)))
    elif isinstance(node, keras.layers.Layer):
        yield from ((id(variable), path) for variable in node.weights)
        children.update((name, each) for name, each in vars(node).items() if name[0] != "_")
    for name, child in children.items():
        yield from _owners(child, f"{path}.{name}")
