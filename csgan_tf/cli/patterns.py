"""Writes an operator's patterns in the order in which an instrument shows them.

csgan-patterns --operator=hadamard_pairs --image_shape=64,64,1 --output=patterns
"""

from absl import flags

from csgan_tf.cli import shared_flags
from csgan_tf.cli.command import Command

COMMAND = Command("patterns", __doc__)
shared_flags.add_output(COMMAND, ".npy of [m, H, W, C], .tif of floats, or a folder for PNGs.")
shared_flags.add_run(COMMAND)


def _patterns(values: flags.FlagValues) -> None:
    shared_flags.check_output(COMMAND)
    operator = shared_flags.open_run(COMMAND).operator
    from csgan_tf.workflows.files import patterns_to_file

    patterns_to_file(operator, values.output)


def main(argv: list[str] | None = None) -> None:
    COMMAND.run(_patterns, argv)
