"""Writes a run as a SavedModel that needs only TensorFlow.

csgan-export --run_dir=runs/digits --export_dir=exports/digits
"""

from absl import flags

from csgan_tf.cli import shared_flags
from csgan_tf.cli.command import Command

COMMAND = Command("export", __doc__)
COMMAND.flag(flags.DEFINE_string, "export_dir", None, "A new folder.", required=True)
shared_flags.add_recovery(COMMAND)
COMMAND.flag(
    flags.DEFINE_bool, "versioned", False, "Write the next of 1/, 2/, ... for TensorFlow Serving."
)
COMMAND.flag(flags.DEFINE_bool, "xla", False, "Compile the signatures with XLA. Slow on a CPU.")
COMMAND.flag(
    flags.DEFINE_bool, "public_data", False, "Export a run that reveals its training pictures."
)
shared_flags.add_run(COMMAND)


def _export(values: flags.FlagValues) -> None:
    run = shared_flags.open_run(COMMAND)
    options = COMMAND.given(("recovery", "versioned", "xla", "public_data"))
    print(f"Wrote {run.export(values.export_dir, **options)}.")


def main(argv: list[str] | None = None) -> None:
    COMMAND.run(_export, argv)
