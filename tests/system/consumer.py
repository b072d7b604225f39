"""Another program: answers the requests in one pickle into another, with TensorFlow alone."""

import pickle
import sys
from pathlib import Path


def main(requests_file, answers_file):
    # Importing either now raises ImportError.
    sys.modules["csgan_tf"] = sys.modules["keras"] = None
    import tensorflow as tf

    def answer(signature, y):
        return tf.nest.map_structure(lambda each: each.numpy(), signature(tf.constant(y)))

    answers = {}
    for name, (folder, calls) in pickle.loads(requests_file.read_bytes()).items():
        model = tf.saved_model.load(folder)
        answers[name] = {
            key: [answer(model.signatures[key], y) for y in batches]
            for key, batches in calls.items()
        }
    answers_file.write_bytes(pickle.dumps(answers))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
