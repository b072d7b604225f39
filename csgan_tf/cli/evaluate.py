"""Scores a run beside baselines: a table, metrics.json and a picture.

csgan-evaluate --run_dir=runs/digits --baselines=linear,mixture,tv
csgan-evaluate --operator=radon --num_angles=30 --data=slices/ --baselines=inverse
"""

from pathlib import Path

from absl import flags

from csgan_tf.cli import shared_flags
from csgan_tf.cli.command import Command

COMMAND = Command("evaluate", __doc__)
shared_flags.add_output(
    COMMAND, "A folder. Default: evaluation/ in the run, or here.", required=False
)
COMMAND.flag(flags.DEFINE_list, "baselines", [], "Such as linear,mixture,tv,perceptron.")
shared_flags.add_run(COMMAND)
shared_flags.add_scene(COMMAND)
COMMAND.flags.set_default("num_images", 1000)


def _evaluate(values: flags.FlagValues) -> None:
    from csgan_tf.data.outputs import check_output

    output = values.output or Path(values.run_dir or ".", "evaluation")
    if values.output or not values.run_dir:  # A run's own folder always holds its latest scores.
        for name in ("metrics.json", "reconstructions.png", "latents.png"):
            check_output(Path(output, name), [], values.overwrite)
    run = shared_flags.open_run(COMMAND)
    from csgan_tf.workflows.evaluation.scoring import evaluate, format_table

    metrics = evaluate(run, values.baselines, output, **COMMAND.given(shared_flags.SCENE))
    print(f"{format_table(metrics)}\nPicture: {Path(output, 'reconstructions.png')}")


def main(argv: list[str] | None = None) -> None:
    COMMAND.run(_evaluate, argv)
