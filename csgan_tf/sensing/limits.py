"""The largest dense matrix that an operator may hold."""

from csgan_tf.errors import InputError

# 200 MB in float32. The matrix and its two factors then fit in an exported graph's 2 GB.
MAX_MATRIX_ENTRIES = 50_000_000


def check_matrix_size(rows: int, columns: int) -> None:
    """Refuses a dense matrix past the limit. Call it before allocating."""
    if rows * columns > MAX_MATRIX_ENTRIES:
        raise InputError(
            f"A dense {rows:,} x {columns:,} matrix is past the limit of {MAX_MATRIX_ENTRIES:,} "
            "entries; measure in small blocks with --blocks, or use --operator=hadamard, "
            "which stores no matrix."
        )
