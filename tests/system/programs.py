"""What the tests' child processes run."""

import io
import os
import resource
import signal
import sys
from pathlib import Path
from unittest import mock

import numpy as np

from csgan_tf.cli import train
from tests.system.support import HALFWAY, after_checkpoint


def saved_model_cli(arguments):
    from tensorflow.python.tools import saved_model_cli

    sys.argv = ["saved_model_cli", *map(str, arguments)]
    saved_model_cli.main()


def train_until_signal(flags, number):
    with after_checkpoint(HALFWAY, lambda: signal.raise_signal(number)):
        train.main(flags)


def train_until_killed_writing(flags, name):
    """Dies by SIGKILL with half of the file `name` on the disk."""
    save = np.savez

    def save_half(file, **arrays):
        if Path(file.name).name != name:
            return save(file, **arrays)
        whole = io.BytesIO()
        save(whole, **arrays)
        file.write(whole.getvalue()[: whole.tell() // 2])
        file.flush()
        return os.kill(os.getpid(), signal.SIGKILL)

    with mock.patch.object(np, "savez", save_half):
        train.main(flags)


def train_with_room_for(flags, size):
    """The system fails any write past `size` bytes of a file, as it would on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    train.main(flags)
