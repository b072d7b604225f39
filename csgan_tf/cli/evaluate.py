"""Scores a run beside baselines: a table, metrics.json and a picture.

csgan-evaluate --run_dir=runs/digits --baselines=linear,mixture,tv
csgan-evaluate --operator=radon --num_angles=30 --data=slices/ --baselines=inverse
"""

from pathlib import Path

from absl import flags

from csgan_tf.cli import shared_flags
from csgan_tf.cli.command import Command
from csgan_tf.config import LatentConfig
from csgan_tf.errors import InputError
from csgan_tf.workflows.evaluation import files

COMMAND = Command("evaluate", __doc__)
shared_flags.add_output(
    COMMAND, "A folder. Default: evaluation/ in the run, or here.", required=False
)
COMMAND.flag(flags.DEFINE_list, "baselines", [], "Such as linear,mixture,tv,perceptron.")
shared_flags.add_run(COMMAND)
del COMMAND.flags.num_measurements
COMMAND.flag(
    flags.DEFINE_list,
    "num_measurements",
    None,
    "m; with a run, the first rows of its operator. Several, as in 10,25,50, plot error against m.",
)
shared_flags.add_scene(COMMAND)
COMMAND.flags.set_default("num_images", 1000)


def _evaluate(values: flags.FlagValues) -> None:
    from csgan_tf.data.outputs import check_output

    output = values.output or Path(values.run_dir or ".", "evaluation")
    if values.output or not values.run_dir:  # A run's own folder always holds its latest scores.
        for name in files.ALL:
            check_output(Path(output, name), [], values.overwrite)
    counts = _counts(values.num_measurements or [])
    values["num_measurements"].value = max(counts, default=None)
    shared_flags.suit_processor(COMMAND, (LatentConfig,))
    run, scene = shared_flags.open_run(COMMAND), COMMAND.given(shared_flags.SCENE)
    if len(counts) > 1:
        from csgan_tf.workflows.evaluation import sweep

        scores = sweep.sweep(run, counts, values.baselines, output, **scene)
        print(f"{sweep.format_sweep(counts, scores)}\nPicture: {Path(output, files.ERROR_CURVES)}")
        return
    from csgan_tf.workflows.evaluation.scoring import evaluate, format_table

    metrics = evaluate(run, values.baselines, output, **scene)
    print(f"{format_table(metrics)}\nPicture: {Path(output, files.COMPARISON)}")


def _counts(texts: list[str]) -> list[int]:
    if not all(text.isdecimal() and int(text) for text in texts):
        raise InputError(
            f"--num_measurements={','.join(texts)} is no list of counts; write 10,25,50."
        )
    return sorted({int(text) for text in texts})


def main(argv: list[str] | None = None) -> None:
    COMMAND.run(_evaluate, argv)
