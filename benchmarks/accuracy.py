"""Trains and scores the cells of docs/results.md through the commands, one at a time.

    python benchmarks/accuracy.py --shared=DIR --fashion=DIR --cells=mnist_100,fashion_100

A cell resumes if it was interrupted. Its figures go to benchmarks/results/CELL.json.
"""

import json
from pathlib import Path

from absl import app, flags
from timing import ROOT, run_command

RIVALS = "--baselines=linear,mixture,tv"

SHARED = flags.DEFINE_string("shared", None, "Holds data/mnist, data/faces64 and data/natural.")
FASHION = flags.DEFINE_string(
    "fashion", "/usr/share/datasets/fashion-mnist", "The IDX files of Fashion-MNIST."
)
CELL_NAMES = flags.DEFINE_list("cells", None, "Default: every cell.")
RUNS = flags.DEFINE_string("runs", "runs/benchmarks", "Where the runs are kept.")
STAGE = flags.DEFINE_enum("stage", "both", ["train", "evaluate", "both"], "What to do.")
TIMED = flags.DEFINE_bool("timed", True, "Record time and memory. Needs an idle machine.")

MNIST, FACES = "--data={shared}/data/mnist", "--data={shared}/data/faces64"
CAMERA = "--operator={shared}/data/camera/phi_0_10_1089.mat --pixel_order=F --image_shape=33,33,1"
# Cells that are not held to the default length.
SHORT, SHORT_GAN = "--steps=400", "--steps=1200 --restarts=3 --classifier_examples=3000"

# Each cell: the flags of train, then those of each evaluation by its name.
CELLS: dict[str, tuple[str, dict[str, str]]] = {
    **{
        f"{name}_{m}": (f"{data} --num_measurements={m}", {"floor": RIVALS})
        for name, data in (("mnist", MNIST), ("fashion", "--data={fashion}"))
        for m in (10, 25, 50, 200, 400)
    },
    **{
        f"{name}_100": (
            f"{data} --num_measurements=100",
            {"floor": RIVALS}
            | {f"{db}_db": f"--snr_db={db} --baselines=linear" for db in (40, 20, 10)},
        )
        for name, data in (("mnist", MNIST), ("fashion", "--data={fashion}"))
    },
    "fast_100": (f"{MNIST} --num_measurements=100 --preset=fast", {"floor": ""}),
    "mnist_78": (
        f"{MNIST} --num_measurements=78 --steps=1500",
        {"floor": "--num_images=10000 --baselines=smashed_filter,perceptron"},
    ),
    "csgan_100": (f"{MNIST} --num_measurements=100 --method=csgan", {"floor": ""}),
    "dcgan_100": (f"{MNIST} --num_measurements=100 --method=dcgan", {"floor": ""}),
    "compressed_100": (f"{MNIST} --num_measurements=100 --num_clean=0 {SHORT}", {"floor": ""}),
    **{
        f"compressed_200_clean_{clean}": (
            f"{MNIST} --num_measurements=200 --num_clean={clean} {SHORT}",
            {"floor": ""},
        )
        for clean in (0, 100)
    },
    **{
        f"csgan_200_clean_{clean}": (
            f"{MNIST} --num_measurements=200 --num_clean={clean} --method=csgan {SHORT_GAN}",
            {"floor": ""},
        )
        for clean in (0, 1000)
    },
    "contrastive_78": (
        f"{MNIST} --num_measurements=78 --method=csgan --contrastive_weight=600 {SHORT_GAN}",
        {"floor": ""},
    ),
    "dcgan_78": (
        f"{MNIST} --num_measurements=78 --method=dcgan --classifier {SHORT_GAN}",
        {"floor": ""},
    ),
    "vae_78": (f"{MNIST} --num_measurements=78 --method=vae", {"floor": "--elbo_weight=0.0005"}),
    "csvae_78": (f"{MNIST} --num_measurements=78 --method=csvae", {"floor": ""}),
    "faces_500": (f"{FACES} --num_measurements=500", {"floor": "--baselines=linear"}),
    "faces_superresolution": (
        f"{FACES} --operator=superresolution",
        {"floor": "--baselines=linear"},
    ),
    "natural": (
        f"--data={{shared}}/data/natural/train400.zip --blocks {CAMERA} --steps=1500",
        {"noiseless": "--data={shared}/data/natural/test --noise_std=0 --baselines=linear"},
    ),
}


def run_cell(name: str) -> None:
    training, evaluations = CELLS[name]
    run_dir, path = Path(RUNS.value, name), ROOT / "benchmarks" / "results" / f"{name}.json"
    record = json.loads(path.read_text()) if path.exists() else {}

    def run(command: str, text: str, *more: str) -> dict[str, float]:
        filled = [word.format(shared=SHARED.value, fashion=FASHION.value) for word in text.split()]
        return run_command(command, f"--run_dir={run_dir}", *filled, *more)

    if STAGE.value != "evaluate" and not (run_dir / "result.json").exists():
        timed = TIMED.value and not run_dir.exists()
        cost = run("train", training)
        steps = json.loads((run_dir / "run.json").read_text())["config"]["steps"]
        record = {"train": training, "steps": steps, "cost": cost if timed else None}
    if STAGE.value != "train":
        for label, text in evaluations.items():
            run("evaluate", text, f"--output={run_dir / label}")
            record[label] = json.loads((run_dir / label / "metrics.json").read_text())
    path.write_text(json.dumps(record, indent=1) + "\n")


def main(_: list[str]) -> None:
    for name in CELL_NAMES.value or CELLS:
        run_cell(name)


if __name__ == "__main__":
    flags.mark_flag_as_required("shared")
    app.run(main)
