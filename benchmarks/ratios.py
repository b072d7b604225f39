"""The default's error beside the best alternative's, from the twelve cells of accuracy.py.

python benchmarks/ratios.py
"""

import json
import statistics

from timing import RESULTS, print_header, print_row

from csgan_tf.workflows.reproduce.experiments import EXPERIMENTS

RIVALS = "linear", "mixture", "tv"
# Every method is at the noise floor here, so the ratio says nothing.
LEFT_OUT = "mnist_400"


def main() -> None:
    ratios = {}
    print_header("Cell", "Default", "G(z)", "Paper", "Linear", "Mixture", "TV", "Best / default")
    for name, panel in zip(("mnist", "fashion"), EXPERIMENTS["table7"].panels, strict=True):
        for m in (10, 25, 50, 100, 200, 400):
            record = json.loads((RESULTS / f"{name}_{m}.json").read_text())
            errors = {key: each["mse"] for key, each in record["floor"]["reconstruction"].items()}
            printed = [column.printed[m] for column in panel.columns if m in column.printed]
            rivals = [errors[rival] for rival in RIVALS]
            ratio = ratios[f"{name}_{m}"] = min(printed + rivals) / errors["refined"]
            row = errors["refined"], errors["latent"], min(printed, default=None), *rivals
            cells = ("" if each is None else f"{each:.3g}" for each in row)
            print_row(f"`{name}_{m}`", *cells, f"{ratio:.2f}")
    del ratios[LEFT_OUT]
    mean, least = statistics.geometric_mean(ratios.values()), min(ratios.values())
    print(f"\nWithout {LEFT_OUT}: geometric mean {mean:.2f}, least {least:.2f}.")


if __name__ == "__main__":
    main()
