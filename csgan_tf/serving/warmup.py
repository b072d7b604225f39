"""The requests that TensorFlow Serving replays before it takes traffic."""

from pathlib import Path

import numpy as np
import tensorflow as tf


def write_warmup_requests(saved_model: Path, num_measurements: int) -> None:
    """Writes a `PredictionLog` record of one row for `serving_default`.

    Serving's own package pins one TensorFlow version, so these few fields are encoded here. Their
    numbers are those of its prediction_log.proto, predict.proto and model.proto.
    """
    path = saved_model / "assets.extra" / "tf_serving_warmup_requests"
    path.parent.mkdir()
    tensor = tf.make_tensor_proto(np.zeros((1, num_measurements), np.float32))
    entry = _field(1, b"measurements") + _field(2, tensor.SerializeToString())
    request = _field(1, _field(3, b"serving_default")) + _field(2, entry)
    with tf.io.TFRecordWriter(str(path)) as writer:
        writer.write(_field(6, _field(1, request)))


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited protocol buffer field."""
    header, length = [number << 3 | 2], len(payload)
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return bytes([*header, length]) + payload
