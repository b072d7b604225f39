import gzip
import os
import struct

import numpy as np
import pytest

# TensorFlow logs the traceback of every error that a stream raises, even an expected one.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@pytest.fixture
def idx_folder(tmp_path):
    """Twelve training and four test digits. Digit i is filled with i and has the label i % 3."""
    folder = tmp_path / "idx"
    folder.mkdir()
    for prefix, values in (("train", np.arange(12)), ("t10k", np.arange(12, 16))):
        values = values.astype(np.uint8)
        images = struct.pack(">4I", 0x803, len(values), 28, 28) + values.repeat(784).tobytes()
        labels = struct.pack(">2I", 0x801, len(values)) + (values % 3).tobytes()
        (folder / f"{prefix}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (folder / f"{prefix}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    return folder
