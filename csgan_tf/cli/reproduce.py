"""Runs a table or figure of the papers, ours beside theirs. The same command again continues.

csgan-reproduce --experiment=table1 --budget=smoke --data=sample --output=results
"""

from typing import Any

from absl import flags

from csgan_tf import runtime
from csgan_tf.cli.command import Command
from csgan_tf.config import Config
from csgan_tf.workflows.reproduce.budgets import BUDGETS
from csgan_tf.workflows.reproduce.experiments import EXPERIMENTS

_FLAGS = ("experiment", "budget", "output", "data", "rows", "columns", "num_images")
COMMAND = Command("reproduce", __doc__)
COMMAND.flag(
    flags.DEFINE_enum, "experiment", None, [*EXPERIMENTS, "all"], "What to run.", required=True
)
COMMAND.flag(
    flags.DEFINE_enum,
    "budget",
    "quick",
    list(BUDGETS),
    "Seconds a cell, minutes a cell, or the authors' settings.",
)
COMMAND.flag(flags.DEFINE_string, "output", None, "A folder for reports and cells.", required=True)
COMMAND.flag(
    flags.DEFINE_string,
    "data",
    None,
    "One source as for train, or any of mnist=PATH,fashion_mnist=PATH,celeb_a=PATH,face=PATH. "
    "Default: the TFDS sets of those names.",
)
COMMAND.flag(flags.DEFINE_list, "rows", [], "Run only these values of m or NC, as in 50,100.")
COMMAND.flag(flags.DEFINE_list, "columns", [], "Run only these methods, as in csgan,default.")
COMMAND.flag(flags.DEFINE_integer, "num_images", None, "Test images. Default: by --budget.")


def _reproduce(values: flags.FlagValues) -> None:
    gan: Any = Config.create(method="csgan", preset=BUDGETS[values.budget].preset)
    runtime.favour_batches(gan.width)
    runtime.import_quietly()
    from csgan_tf.workflows.reproduce.driver import reproduce
    from csgan_tf.workflows.reproduce.markdown import format_markdown

    for results in reproduce(**COMMAND.given(_FLAGS)):
        print(format_markdown(results))


def main(argv: list[str] | None = None) -> None:
    COMMAND.run(_reproduce, argv)
