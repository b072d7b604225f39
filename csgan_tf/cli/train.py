"""Trains a prior for an operator. The same command again resumes the run.

    csgan-train --run_dir=runs/digits --data=sample --num_measurements=100

A flag left unset takes its value from --method and --preset (see docs/commands.md).
"""

from typing import Any

from absl import flags

from csgan_tf import runtime
from csgan_tf.cli import shared_flags
from csgan_tf.cli.command import Command
from csgan_tf.config import CONFIGS, Config

_SETTINGS = list(dict.fromkeys(name for kind in CONFIGS.values() for name in kind.names()))
COMMAND = Command("train", __doc__)
COMMAND.flag(flags.DEFINE_string, "run_dir", None, "The run's folder.", required=True)
COMMAND.flag(flags.DEFINE_enum, "strategy", "single", runtime.STRATEGIES, "Devices to train on.")
shared_flags.add_settings(COMMAND, _SETTINGS)


def _train(values: flags.FlagValues) -> None:
    settings = COMMAND.given(_SETTINGS)
    # A bad value is refused here, before TensorFlow loads.
    config = Config.create(**{"method": _stored_method(values)} | settings)
    runtime.favour_batches(getattr(config, "width", 0))
    runtime.import_quietly()
    from csgan_tf.workflows.training.loop import train

    if result := train(values.run_dir, values.strategy, **settings):
        print(_summary(result))


def _stored_method(values: flags.FlagValues) -> str | None:
    """That of the run which is resumed, or gone on from."""
    from csgan_tf.runs.directory import RunDirectory

    folders = (RunDirectory(each) for each in (values.run_dir, values.init_from) if each)
    return next((each.description().config.method for each in folders if each.exists()), None)


def _summary(result: dict[str, Any]) -> str:
    """A run that an earlier version finished has no rivals."""
    line = f"Validation MSE {result['validation_error']:.6f} at step {result['best_step']}"
    for name, error in result.get("rival_errors", {}).items():
        line += f"; {name} {error:.6f}"
    if fallback := result.get("fallback"):
        line += f". The run loses, so it hands out the pictures of `{fallback}`"
    return f"{line}."


def main(argv: list[str] | None = None) -> None:
    COMMAND.run(_train, argv)
