"""Simulates measurements of images, one row an image.

csgan-measure --run_dir=runs/digits --split=test --output=y.npy
"""

from absl import flags

from csgan_tf.cli import shared_flags
from csgan_tf.cli.command import Command

COMMAND = Command("measure", __doc__)
shared_flags.add_output(COMMAND, ".npy, .npz, .mat, .h5 or .csv.")
shared_flags.add_run(COMMAND)
shared_flags.add_scene(COMMAND)


def _measure(values: flags.FlagValues) -> None:
    shared_flags.check_output(COMMAND)
    run = shared_flags.open_run(COMMAND)
    from csgan_tf.workflows.files import measure_to_file

    measure_to_file(run, values.output, **COMMAND.given(shared_flags.SCENE))


def main(argv: list[str] | None = None) -> None:
    COMMAND.run(_measure, argv)
