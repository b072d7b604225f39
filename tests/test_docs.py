"""The manual's examples run, and its links lead somewhere."""

import importlib
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from PIL import Image

from tests.system.support import spots

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def examples(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return found


def run_commands(example, shorter=("--steps=20", "--stages=1")):
    example = example.replace("\\\n", "")
    lines = [shlex.split(line) for line in example.splitlines() if line.startswith("csgan-")]
    assert lines
    for name, *flags in lines:
        flags += shorter if name == "csgan-train" else []
        importlib.import_module(name.replace("csgan-", "csgan_tf.cli.")).main(flags)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    ["python.md", "operators.md", "baselines.md", "reproduce.md", "shipped-prior.md", "trust.md"],
)
def test_python_examples_run(page):
    for example in examples(f"docs/{page}", "python"):
        exec(example, {})


def follow(guide):
    """Runs a guide's commands and scripts in their order, and gives the scripts' variables."""
    shutil.copytree(ROOT / "docs/example", "docs/example")
    text, names = (ROOT / "docs" / guide).read_text(encoding="utf-8"), {}
    for language, example in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        run_commands(example) if language == "sh" else exec(example, names)
    return names


def test_the_guide_to_a_single_pixel_camera_ends_in_its_scene():
    scene = follow("single-pixel-camera.md")["scene"]
    with Image.open("picture/00000.png") as picture:
        assert np.corrcoef(np.ravel(picture), scene.ravel())[0, 1] > 0.95


def test_the_guide_to_mri_beats_zero_filling():
    phantom = follow("mri.md")["phantom"]
    pictures = np.load("slice.npz")["images"], np.load("zero_filled.npy")
    ours, plain = (np.mean((each.squeeze() - phantom) ** 2) for each in pictures)
    assert ours < plain / 10


def test_the_guide_to_a_forward_model_ends_in_its_scene():
    names = follow("forward-model.md")
    assert np.mean((names["result"]["images"] - names["scene"]) ** 2) < names["scene"].var() / 10


def test_the_commands_run_and_their_export_serves():
    run_commands(examples("docs/commands.md", "sh")[0])
    assert len(list(Path("pictures").glob("*.png"))) == 100
    names = {}
    for example in examples("docs/serving.md", "python"):
        exec(example, names)
    assert names["images"].shape == (100, 28, 28, 1)


@pytest.mark.parametrize(("page", "order"), [("README.md", "C"), ("docs/instrument.md", "F")])
def test_the_examples_with_a_users_own_files_run(page, order):
    images, _ = spots(40)
    Path("photos").mkdir()
    for index, image in enumerate(images):
        Image.fromarray((255 * image[..., 0]).astype(np.uint8)).save(f"photos/{index}.png")
    matrix = np.random.default_rng(0).standard_normal((24, 64))
    for name, values in {"A": matrix, "y": images.reshape(40, -1, order=order) @ matrix.T}.items():
        np.save(name, values)
        scipy.io.savemat(f"{name}.mat", {name: values})
    run_commands(examples(page, "sh")[-1], ["--steps=20", "--stages=0"])
    pictures = [np.asarray(Image.open(each)) for each in sorted(Path("pictures").glob("*.png"))]
    upright, transposed = (
        np.mean((np.array(pictures) / 255 - each[..., 0]) ** 2)
        for each in (images, images.swapaxes(1, 2))
    )
    assert upright < transposed / 2


def test_links_lead_to_files():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(
            r'(?<!")\]\(([^:)#]+)(?:#[^)]*)?\)', page.read_text(encoding="utf-8")
        )
    ]
    assert links and [link for link in links if not link.exists()] == []
