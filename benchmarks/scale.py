"""Time and peak memory of the commands that stream, as their input grows. Needs an idle machine.

    python benchmarks/scale.py --run_dir=runs/benchmarks/fast_100

A million rows need 7 GB of free space in the temporary folder.
"""

import tempfile
from pathlib import Path

import numpy as np
from absl import app, flags
from PIL import Image
from timing import print_header, print_row, run_command

RUN_DIR = flags.DEFINE_string("run_dir", None, "A run on 28x28 digits.", required=True)
SIZES = flags.DEFINE_list("sizes", ["100000", "1000000"], "Rows of y.")
PICTURES = flags.DEFINE_list("pictures", ["10000", "100000"], "Files in the image folder.")
TRAINING_STEPS = 100


def write_rows(path: Path, rows: np.ndarray, count: int) -> None:
    """A chunk at a time: a child's peak memory starts from its parent's."""
    header = np.lib.format.header_data_from_array_1_0(rows) | {"shape": (count, rows.shape[1])}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, count, len(rows)):
            file.write(rows[: count - start].tobytes())


def grow_folder(folder: Path, count: int) -> None:
    """Distinct 256x256 pictures, so that 100,000 would take 6.5 GB decoded."""
    folder.mkdir(exist_ok=True)
    for index in range(len(list(folder.iterdir())), count):
        coarse = np.random.default_rng(index).integers(256, size=(4, 4), dtype=np.uint8)
        Image.fromarray(coarse).resize((256, 256), 0).save(folder / f"{index}.png")


def main(_: list[str]) -> None:
    def report(work: str, size: int, command: str, **arguments: object) -> None:
        cost = run_command(command, **arguments)
        print_row(work, f"{size:,}", cost["seconds"], cost["peak_gb"])

    print_header("Work", "Rows or files", "Seconds", "Peak GB")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        y, matrix, images = (folder / each for each in ("y.npy", "A.npy", "images.npy"))
        run_command("measure", run_dir=RUN_DIR.value, output=y)
        run_command("patterns", run_dir=RUN_DIR.value, output=matrix)
        rows = np.load(y)
        for size in map(int, SIZES.value):
            write_rows(y, rows, size)
            files = {"run_dir": RUN_DIR.value, "measurements": y, "output": images}
            report("`reconstruct`", size, "reconstruct", **files)
            for written in folder.glob("images*"):
                written.unlink()
            files = {"run_dir": folder / f"rows_{size}", "measurements": y, "operator": matrix}
            report("`train --measurements`", size, "train", **files, steps=TRAINING_STEPS)
        for size in map(int, PICTURES.value):
            grow_folder(folder / "pictures", size)
            files = {"run_dir": folder / f"files_{size}", "data": folder / "pictures"}
            blocks = {"blocks": True, "image_shape": "16,16,1", "steps": TRAINING_STEPS}
            blocks["method"] = "unrolled"
            report("`train --blocks` on a folder", size, "train", **files, **blocks)


if __name__ == "__main__":
    app.run(main)
