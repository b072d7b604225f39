"""Baselines that classify y itself, with no reconstruction. Both are scikit-learn estimators."""

from collections.abc import Callable
from typing import Any


def smashed_filter() -> Any:
    """Davenport et al.: the class of the nearest measured template. Each training image is one."""
    from sklearn.neighbors import KNeighborsClassifier

    return KNeighborsClassifier(n_neighbors=1)


def perceptron() -> Any:
    """Two hidden layers, stopped by a tenth of the training rows."""
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    network = MLPClassifier(
        (512, 256), early_stopping=True, n_iter_no_change=5, max_iter=60, random_state=0
    )
    return make_pipeline(StandardScaler(), network)


COMPRESSED_CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "smashed_filter": smashed_filter,
    "perceptron": perceptron,
}
