"""What an experiment has so far, as the content of its JSON file."""

from collections.abc import Mapping
from typing import Any

from csgan_tf.workflows.reproduce.data_sets import DATA_SETS
from csgan_tf.workflows.reproduce.layout import Quantity
from csgan_tf.workflows.reproduce.plan import Entry, Plan, Sheet
from csgan_tf.workflows.reproduce.store import Store

Results = dict[str, Any]

QUANTITY_TITLES = {
    "mse": "per-pixel MSE on [0, 1]",
    "accuracy": "accuracy",
    "elbo": "ELBO in nats",
}


def collect(plan: Plan, store: Store, failures: Mapping[str, str]) -> Results:
    """Takes every finished cell, whenever it ran. `failures` holds messages by cell name."""
    experiment = plan.experiment

    def panel(sheet: Sheet) -> Results:
        return {
            "title": sheet.title,
            "data_set": sheet.panel.data_set,
            "data": sheet.source.path if sheet.source else None,
            "stand_in": sheet.is_stand_in,
            "note": _data_note(sheet),
            "cells": [_cell(each, experiment.quantity, store, failures) for each in sheet.entries],
        }

    return {
        "experiment": experiment.name,
        "title": experiment.title,
        "note": experiment.note,
        "budget": plan.budget.name,
        "budget_meaning": plan.budget.meaning,
        "quantity": experiment.quantity,
        "row_title": experiment.row_title,
        "panels": [panel(sheet) for sheet in plan.sheets],
    }


def by_column(panel: Results) -> dict[str, list[Results]]:
    """A panel's cells under each column's title, in the order of the rows."""
    columns: dict[str, list[Results]] = {}
    for cell in panel["cells"]:
        columns.setdefault(cell["title"], []).append(cell)
    return columns


def _cell(entry: Entry, quantity: Quantity, store: Store, failures: Mapping[str, str]) -> Results:
    cell, column = entry.cell, entry.column
    result: Results = {"row": entry.row, "column": column.name, "title": column.title}
    result |= {"ours": None, "paper": entry.paper}
    if entry.impossible:
        return result | {"status": "impossible", "reason": entry.impossible}
    if cell and cell.name in failures:
        return result | {"status": "failed", "reason": failures[cell.name]}
    if cell is None or not store.has(cell):
        return result | {"status": "not run"}
    metrics = store.metrics(cell)
    run_dir = store.run_dir(cell).relative_to(store.path).as_posix()
    return result | {
        "status": "done",
        "ours": _score(metrics, quantity, column.reads),
        "num_images": metrics["num_images"],
        "run_dir": None if cell.baseline else run_dir,
        "folder": store.folder(cell).relative_to(store.path).as_posix(),
    }


def _score(metrics: Results, quantity: Quantity, reads: str) -> float | None:
    if quantity == "mse":
        return metrics["reconstruction"][reads]["mse"]
    # Test images without labels leave no accuracy.
    return metrics["accuracy"].get(reads) if quantity == "accuracy" else metrics["elbo"]


def _data_note(sheet: Sheet) -> str:
    name = sheet.panel.data_set
    data_set = DATA_SETS[name]
    if sheet.source is None:
        return f"No data. Add `{name}=PATH` to `--data`."
    if sheet.is_stand_in:
        return f"`{sheet.source.path}` stands in for {data_set.title}; no printed figure applies."
    note = f"`{sheet.source.path}` is {data_set.title}."
    if data_set.error_scale != 1 and any(entry.paper for entry in sheet.entries):
        note += f" The paper's errors are divided by {1 / data_set.error_scale:g} for this scale."
    return note
