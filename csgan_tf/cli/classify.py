"""Names the class of each row of measurements.

csgan-classify --run_dir=runs/digits --measurements=y.npy --output=classes.csv
"""

from absl import flags

from csgan_tf.cli import shared_flags
from csgan_tf.cli.command import Command
from csgan_tf.config import CLASSIFIERS

COMMAND = Command("classify", __doc__)
shared_flags.add_output(COMMAND, "A CSV file.")
COMMAND.flag(
    flags.DEFINE_enum, "classifier", "network", CLASSIFIERS, "knn: 50 nearest latents (GAN, VAE)."
)
shared_flags.add_run(COMMAND, required=True)
shared_flags.add_reading(COMMAND)


def _classify(values: flags.FlagValues) -> None:
    shared_flags.check_output(COMMAND)
    shared_flags.suit_processor(COMMAND)
    run = shared_flags.open_trained(COMMAND)
    from csgan_tf.workflows.files import classify_to_file

    reading = shared_flags.reading(COMMAND)
    classify_to_file(run, values.measurements, values.output, values.classifier, **reading)


def main(argv: list[str] | None = None) -> None:
    COMMAND.run(_classify, argv)
