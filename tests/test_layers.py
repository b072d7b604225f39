"""Imports point down the table in docs/architecture.md, and never round in a circle."""

import ast
import graphlib
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "csgan_tf"
LAYERS = "cli workflows runs serving instrument models recovery networks data sensing"
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
    for path in PACKAGE.rglob("*.py")
    if path.name != "__init__.py"
}


def imported_by(path):
    """Every module that the file names, inside its functions too."""
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{each.name}" for each in node.names)}
        elif isinstance(node, ast.Import):
            names |= {each.name for each in node.names}
    return names


IMPORTS = {name: imported_by(path) for name, path in MODULES.items()}


def test_no_import_points_up_or_closes_a_cycle():
    depths = {f"csgan_tf.{layer}.": depth for depth, layer in enumerate(LAYERS.split())}

    def depth(module):
        return next(
            (each for start, each in depths.items() if module.startswith(start)), len(depths) - 1
        )

    own = {name: imported & MODULES.keys() for name, imported in IMPORTS.items()}
    assert [(name, each) for name in own for each in own[name] if depth(each) < depth(name)] == []
    assert len(list(graphlib.TopologicalSorter(own).static_order())) == len(MODULES)


def test_the_package_patches_nothing_with_mock():
    assert [name for name, imported in IMPORTS.items() if "unittest.mock" in imported] == []
