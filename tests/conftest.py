import gc
import os

import pytest

# Before TensorFlow loads, or it logs a traceback for every error that a test provokes.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The tests' operations are too small to share out, and idle threads would spin against each other.
for name in "TF_NUM_INTRAOP", "TF_NUM_INTEROP", "OMP_NUM", "OPENBLAS_NUM":
    os.environ.setdefault(f"{name}_THREADS", "1")
# Tracing makes many objects that live on, and searching them for garbage so often is wasted.
gc.set_threshold(100_000)

# Each process would train these runs for itself, so the files that use one stay together.
SHARED_RUNS = {"trained", "run_dir"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    shared = {item.path: name for item in items for name in SHARED_RUNS & set(item.fixturenames)}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(shared.get(item.path, item.path.stem)))
