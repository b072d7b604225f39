"""Recovers images from measurements.

csgan-reconstruct --run_dir=runs/digits --measurements=y.npy --output=images.npy
csgan-reconstruct --operator=A.mat --baseline=tv --measurements=y.mat --output=pictures
csgan-reconstruct --operator=fourier --mask=mask.npy --measurements=kspace.npy --output=slices
"""

from absl import flags

from csgan_tf.cli import shared_flags
from csgan_tf.cli.command import Command
from csgan_tf.config import parse_image_shape

COMMAND = Command("reconstruct", __doc__)
shared_flags.add_output(
    COMMAND,
    ".npy of [N, H, W, C] or .tif of floats, with std in a file beside it; .npz or .mat, with "
    "every result; or a folder for PNGs.",
)
shared_flags.add_recovery(COMMAND)
COMMAND.flag(
    flags.DEFINE_string, "block_positions", None, "A file with a row and a column for each block."
)
COMMAND.flag(flags.DEFINE_string, "picture_shape", None, "Height,width to crop pictures to.")
shared_flags.add_run(COMMAND)
shared_flags.add_reading(COMMAND)


def _reconstruct(values: flags.FlagValues) -> None:
    shared_flags.check_output(COMMAND)
    reading = shared_flags.reading(COMMAND) | COMMAND.given(["block_positions"])
    if values.picture_shape is not None:
        reading["picture_shape"] = parse_image_shape(values.picture_shape)[:2]
    shared_flags.suit_processor(COMMAND)
    run = shared_flags.open_run(COMMAND)
    from csgan_tf.workflows.files import reconstruct_to_file

    reconstruct_to_file(run, values.measurements, values.output, values.recovery, **reading)


def main(argv: list[str] | None = None) -> None:
    COMMAND.run(_reconstruct, argv)
