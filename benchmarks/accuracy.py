"""Trains and scores the cells of docs/results.md through the commands, one at a time.

    python benchmarks/accuracy.py --shared=DIR --fashion=DIR --cells=mnist_100,fashion_100

A cell resumes if it was interrupted, and a finished run in --runs is only scored again.
Its figures go to benchmarks/results/CELL.json.
"""

import json
import sys
from pathlib import Path

import numpy as np
from absl import app, flags
from PIL import Image
from timing import RESULTS, run_command

from csgan_tf.archives import write_json
from csgan_tf.data.images.sources import DataSpec, open_split

RIVALS = "--baselines=linear,mixture,tv"

SHARED = flags.DEFINE_string("shared", None, "Holds data/mnist, data/faces64 and data/natural.")
FASHION = flags.DEFINE_string(
    "fashion", "/usr/share/datasets/fashion-mnist", "The IDX files of Fashion-MNIST."
)
CELL_NAMES = flags.DEFINE_list("cells", None, "Default: every cell.")
RUNS = flags.DEFINE_string("runs", "runs/benchmarks", "Where the runs are kept.")
STAGE = flags.DEFINE_enum("stage", "both", ["train", "evaluate", "both"], "What to do.")
STEPS = flags.DEFINE_integer("steps", None, "Train this long instead. The record says so.")
TIMED = flags.DEFINE_bool("timed", True, "Record time and memory. Needs an idle machine.")

MNIST, FACES = "--data={shared}/data/mnist", "--data={shared}/data/faces64"
CAMERA = "--operator={shared}/data/camera/phi_0_10_1089.mat --pixel_order=F --image_shape=33,33,1"
NATURAL = f"--data={{shared}}/data/natural/train400.zip --blocks --method=unrolled {CAMERA}"
DIGITS_AND_CLOTHES = {"mnist": MNIST, "fashion": "--data={fashion}"}
CLASSES = {"classes": "--num_images=10000 --baselines=smashed_filter,perceptron"}
ALL_CLASSES = {"classes": "--num_images=10000"}
NOISE = {f"{db}_db": f"--snr_db={db} --baselines=linear" for db in (40, 20, 10)}
VALIDATION = {"validation": f"--split=validation {RIVALS}"}
SEARCH_OF_DCGAN = {"search_of_dcgan": "--prior_weight=15 --search_rate=0.2"}
SET_11 = {"noiseless": "--data={shared}/data/natural/test --noise_std=0 --baselines=linear"}
PLAIN, LINEAR = {"floor": ""}, {"floor": "--baselines=linear"}
# Cells that are not held to the default length.
SHORT, SHORTER = "--steps=1500", "--steps=600"
HALF_LENGTH = "--steps=2100"
UNCHARGED = "--overlooked_noise_weight=0"
# The steps that fit in so many core-seconds, at the pace at which the trained rival was timed.
STEPS_BY_BUDGET = {160: 380, 260: 700, 480: 1350}

# Each cell: the flags of train, then those of each evaluation by its name.
CELLS: dict[str, tuple[str, dict[str, str]]] = {
    **{
        f"{name}_{m}": (
            f"{data} --num_measurements={m}",
            {"floor": RIVALS}
            | (NOISE | VALIDATION if m == 100 else {})
            | (CLASSES if name == "fashion" and m in (10, 50, 100, 200) else {}),
        )
        for name, data in DIGITS_AND_CLOTHES.items()
        for m in (10, 25, 50, 100, 200, 400)
    },
    **{f"classes_{m}": (f"{MNIST} --num_measurements={m} {SHORT}", CLASSES) for m in (8, 78)},
    **{
        f"{name}_{budget}s": (f"{data} --num_measurements=100 --steps={steps}", PLAIN)
        for name, data in DIGITS_AND_CLOTHES.items()
        for budget, steps in STEPS_BY_BUDGET.items()
    },
    "no_strangers": (
        f"{MNIST} --num_measurements=100 {HALF_LENGTH} --stranger_share=0 {UNCHARGED} --leak=0",
        PLAIN,
    ),
    "mirror_array": (
        f"{MNIST} --num_measurements=100 --operator=binary01 --steps=800 {UNCHARGED} --leak=0",
        PLAIN,
    ),
    "small_faces": (
        f"{FACES} --image_shape=32,32,1 --num_measurements=200 {SHORT} {UNCHARGED}",
        LINEAR,
    ),
    **{
        f"{operator}_{name}_{m}": (
            f"{DIGITS_AND_CLOTHES[name]} --operator={operator} --num_measurements={m}",
            PLAIN | {f"first_{k}": f"--num_measurements={k}" for k in (10, 25) if k < m},
        )
        for operator, name, m in (
            ("learned", "mnist", 10),
            ("learned", "mnist", 25),
            ("learned", "fashion", 10),
            ("learned", "fashion", 25),
            ("learned", "fashion", 50),
            ("learned_binary", "fashion", 50),
        )
    },
    "learned_classes_8": (
        f"{MNIST} --operator=learned --patterns_for=class --num_measurements=8",
        ALL_CLASSES,
    ),
    **{
        f"learned_blocks{name}": (
            "--data={shared}/data/photos/train.zip --blocks --image_shape=33,33,1 "
            f"--operator=learned --num_measurements=109{more}",
            {"noiseless": "--data={shared}/data/natural/set11.zip --noise_std=0"},
        )
        for name, more in (("", ""), ("_long", " --steps=2000"))
    },
    "fast_100": (f"{MNIST} --num_measurements=100 --preset=fast", PLAIN),
    **{
        f"parts_{name}": (f"{MNIST} --num_measurements=100 {SHORTER} {change}", PLAIN)
        for name, change in {
            "all": "",
            "no_inner_steps": "--inner_steps=0",
            "no_refinement": "--cg_steps=0",
            "no_corrector": "--stages=0",
        }.items()
    },
    "few_images": (f"--data={{runs}}/few_images --num_measurements=100 {SHORT}", {"floor": RIVALS}),
    "not_square": (
        f"--data={{shared}}/data/frey_faces.npy --num_measurements=50 {SHORT}",
        {"floor": RIVALS},
    ),
    **{
        f"paper_{method}": (
            f"{MNIST} --num_measurements=100 --method={method} --preset=paper --steps=1300 "
            "--validate_every=260",
            PLAIN | more,
        )
        for method, more in (("csgan", {}), ("dcgan", SEARCH_OF_DCGAN))
    },
    "contrastive_78": (
        f"{MNIST} --num_measurements=78 --method=csgan --contrastive_weight=40",
        ALL_CLASSES,
    ),
    "dcgan_78": (
        f"{MNIST} --num_measurements=78 --method=dcgan --classifier --classifier_examples=25000 "
        "--restarts=6",
        ALL_CLASSES,
    ),
    **{
        f"compressed_{m}_clean_{clean}": (
            f"{MNIST} --num_measurements={m} --num_clean={clean} {SHORTER}",
            PLAIN,
        )
        for m, clean in ((100, 0), (200, 0), (200, 100))
    },
    "vae_78": (f"{MNIST} --num_measurements=78 --method=vae", PLAIN),
    "csvae_78": (f"{MNIST} --num_measurements=78 --method=csvae", PLAIN),
    "faces_500": (f"{FACES} --num_measurements=500 {SHORTER}", LINEAR),
    "natural": (f"{NATURAL} {SHORTER}", SET_11),
}


def write_few_images(folder: Path) -> None:
    """Fashion-MNIST with only 400 images to train on."""
    folder.mkdir(parents=True, exist_ok=True)
    for split, count in {"train": 400, "validation": 100, "test": 1000}.items():
        images = open_split(DataSpec(FASHION.value), split).read(np.arange(count))
        (folder / split).mkdir(exist_ok=True)
        for index, image in enumerate(np.rint(255 * images[..., 0]).astype(np.uint8)):
            Image.fromarray(image).save(folder / split / f"{index}.png")


def run_cell(name: str) -> None:
    training, evaluations = CELLS[name]
    training += f" --steps={STEPS.value}" if STEPS.value else ""
    run_dir, path = Path(RUNS.value, name), RESULTS / f"{name}.json"
    record = json.loads(path.read_text()) if path.exists() else {}

    def run(command: str, text: str, *more: str) -> dict[str, float]:
        paths = {"shared": SHARED.value, "fashion": FASHION.value, "runs": run_dir.parent / "data"}
        filled = [word.format(**paths) for word in text.split()]
        return run_command(command, f"--run_dir={run_dir}", *filled, *more)

    if STAGE.value != "evaluate" and not (run_dir / "result.json").exists():
        if name == "few_images":
            write_few_images(run_dir.parent / "data" / name)
        timed = TIMED.value and not run_dir.exists()
        cost = run("train", training)
        steps = json.loads((run_dir / "run.json").read_text())["config"]["steps"]
        record = {"train": training, "steps": steps, "cost": cost if timed else None}
        write_json(path, record)
    if STAGE.value != "train":
        if not (run_dir / "result.json").exists():  # Its scores would pass for the whole cell's.
            sys.exit(f"{name} has not finished training.")
        for label, text in evaluations.items():
            run("evaluate", text, f"--output={run_dir / label}", "--overwrite")
            record[label] = json.loads((run_dir / label / "metrics.json").read_text())
            write_json(path, record)


def main(_: list[str]) -> None:
    for name in CELL_NAMES.value or CELLS:
        run_cell(name)


if __name__ == "__main__":
    flags.mark_flag_as_required("shared")
    app.run(main)
