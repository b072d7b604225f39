"""A user's whole program, which speed.py times with its start-up. Results are not kept.

python benchmarks/client.py Python RUN_DIR Y.npy
python benchmarks/client.py SavedModel EXPORT_DIR Y.npy BATCH
"""

import sys

import numpy as np


def through_python(run_dir: str, y_file: str, *_: str) -> None:
    import csgan_tf

    for _result in csgan_tf.load(run_dir).stream(y_file).results:
        pass


def through_saved_model(export_dir: str, y_file: str, batch: str) -> None:
    import tensorflow as tf

    model, y = tf.saved_model.load(export_dir), np.load(y_file)
    signature = model.signatures["serving_default"]
    for start in range(0, len(y), int(batch)):
        signature(measurements=tf.constant(y[start : start + int(batch)]))["images"].numpy()


if __name__ == "__main__":
    interface, *arguments = sys.argv[1:]
    (through_python if interface == "Python" else through_saved_model)(*arguments)
