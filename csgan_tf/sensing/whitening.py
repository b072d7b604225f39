"""The SVD behind whitening, in a basis that depends on neither A's scale nor the LAPACK build."""

import numpy as np

# 128 float32 roundings: below this share of the largest singular value, y holds mostly rounding.
RANK_CUTOFF = 2.0**-16
# Singular values this close, relatively, have vectors that rounding alone would mix.
_CLUSTER_GAP = 2.0**-14


def whiten_matrix(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns S [rank] and S⁻¹Uᵀ [rank, m] of a float64 matrix [m, n].

    The smaller Gram matrix is far quicker than a direct SVD, and in float64 its squared condition
    number still leaves more than float32 accuracy above the cut-off.
    """
    if matrix.shape[0] <= matrix.shape[1]:
        return whiten_gram(matrix @ matrix.T)
    singular_values, right = _leading_vectors(matrix.T @ matrix, 0.0)
    return singular_values, _whitener(singular_values, right @ matrix.T / singular_values[:, None])


def whiten_gram(gram: np.ndarray, floor: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Returns S and S⁻¹Uᵀ from A Aᵀ [m, m], also dropping singular values under `floor`."""
    singular_values, left = _leading_vectors(gram, floor)
    return singular_values, _whitener(singular_values, left)


def _leading_vectors(gram: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Singular values above the cut-off, largest first, and their vectors as rows."""
    eigenvalues, vectors = np.linalg.eigh(gram)
    singular_values = np.sqrt(np.maximum(eigenvalues[::-1], 0.0))
    rank = np.count_nonzero(singular_values > max(floor, RANK_CUTOFF * singular_values[0]))
    return singular_values[:rank], np.ascontiguousarray(vectors.T[::-1][:rank])


def _whitener(singular_values: np.ndarray, left: np.ndarray) -> np.ndarray:
    """S⁻¹Uᵀ, with the freedom in U taken out.

    A singular vector is fixed only up to its sign, and those of equal singular values (all of
    them, for orthonormal patterns) up to a rotation. Each cluster is turned to lie closest to
    fixed probes. Turning after the division by S keeps the rows of S⁻¹UᵀA exactly orthonormal.
    """
    probes = np.random.default_rng(0).standard_normal(left.shape)
    whitener = left / singular_values[:, None]
    gaps = np.flatnonzero(-np.diff(np.log(singular_values)) > _CLUSTER_GAP)
    for cluster in np.split(np.arange(len(singular_values)), gaps + 1):
        outer, _, inner = np.linalg.svd(probes[cluster] @ left[cluster].T)
        whitener[cluster] = outer @ inner @ whitener[cluster]
    return whitener
