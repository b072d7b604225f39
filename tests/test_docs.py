"""The manual's examples run, and its links lead somewhere."""

import importlib
import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def examples(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("page", ["python.md", "operators.md", "baselines.md"])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example in examples(page, "python"):
        exec(example, {})


def test_command_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in examples("commands.md", "sh")[0].splitlines():
        name, *flags = shlex.split(line)
        shorter = ["--steps=20", "--stages=1"] if name == "csgan-train" else []
        importlib.import_module(name.replace("csgan-", "csgan_tf.cli.")).main(flags + shorter)
    assert len(list(Path("pictures").iterdir())) == 100
    assert Path("exports/digits/saved_model.pb").exists()


def test_links_lead_to_files():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(
            r'(?<!")\]\(([^:)#]+)(?:#[^)]*)?\)', page.read_text(encoding="utf-8")
        )
    ]
    assert links and [link for link in links if not link.exists()] == []
