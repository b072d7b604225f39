"""Runs the cells that experiments still lack, and writes each experiment's three files."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from pathlib import Path

from csgan_tf import atomic
from csgan_tf.archives import write_json
from csgan_tf.errors import InputError
from csgan_tf.workflows.reproduce import data_sets
from csgan_tf.workflows.reproduce.budgets import BUDGETS
from csgan_tf.workflows.reproduce.experiments import EXPERIMENTS
from csgan_tf.workflows.reproduce.markdown import format_markdown
from csgan_tf.workflows.reproduce.plan import Plan, Selection, make_plan
from csgan_tf.workflows.reproduce.plots import plot
from csgan_tf.workflows.reproduce.results import Results, collect
from csgan_tf.workflows.reproduce.runner import Runner
from csgan_tf.workflows.reproduce.store import Store

logger = logging.getLogger(__name__)


def reproduce(
    experiment: str,
    budget: str,
    output: str | Path,
    data: str | None = None,
    rows: Sequence[int | str] = (),
    columns: Sequence[str] = (),
    num_images: int | None = None,
) -> list[Results]:
    """The arguments are the command's flags. Returns what each experiment's JSON file holds.

    A cell that fails does not stop the others; InputError is raised once they have run.
    """
    store = Store(output)
    selection = Selection(tuple(map(str, rows)), tuple(columns))
    plans = _plans(experiment, budget, data, selection, num_images)
    runner = Runner(store)
    failures: dict[str, str] = {}
    reports = []
    for plan in plans:
        try:
            _run(plan, selection, store, runner, failures)
        finally:
            # An interrupted table shows what it has.
            reports.append(_write(plan, store, failures))
    if failures:
        raise InputError(
            f"{len(failures)} of the cells failed, and are marked in {store.path}. "
            f"The first: {next(iter(failures.values()))}"
        )
    return reports


def _plans(
    name: str, budget_name: str, data: str | None, selection: Selection, num_images: int | None
) -> list[Plan]:
    """Opens all the data first, so that a wrong path is not found hours in."""
    if name not in (*EXPERIMENTS, "all"):
        raise InputError(f"--experiment={name} is unknown; use {', '.join(EXPERIMENTS)} or all.")
    if budget_name not in BUDGETS:
        raise InputError(f"--budget={budget_name} is unknown; use {', '.join(BUDGETS)}.")
    budget = BUDGETS[budget_name]
    if num_images is not None:
        if num_images < 1:
            raise InputError(f"--num_images={num_images} is out of range; use 1 or more.")
        budget = dataclasses.replace(budget, num_images=num_images)
    experiments = list(EXPERIMENTS.values()) if name == "all" else [EXPERIMENTS[name]]
    selection.check(experiments)
    given, inspect = data_sets.parse_data(data), functools.cache(data_sets.inspect)
    sources = [data_sets.assign(given, each.data_sets, inspect) for each in experiments]
    if not any(sources):
        raise InputError(f"{name} has no data. Give --data={experiments[0].data_sets[0]}=PATH.")
    return [make_plan(each, budget, own) for each, own in zip(experiments, sources, strict=True)]


def _run(
    plan: Plan, selection: Selection, store: Store, runner: Runner, failures: dict[str, str]
) -> None:
    experiment = plan.experiment
    for sheet in plan.sheets:
        for entry in sheet.entries:
            cell = entry.cell
            if not cell or not selection.includes(plan, entry):
                continue
            if store.has(cell) or cell.name in failures:
                continue
            place = f"{sheet.title}, {experiment.row_title} = {entry.row}, {entry.column.title}"
            logger.info("%s: %s.", experiment.name, place)
            try:
                runner.run(cell)
            except InputError as error:
                logger.warning("That cell failed: %s", error)
                failures[cell.name] = str(error)


def _write(plan: Plan, store: Store, failures: dict[str, str]) -> Results:
    results = collect(plan, store, failures)
    stem = store.path / f"{plan.experiment.name}-{plan.budget.name}"
    write_json(stem.with_suffix(".json"), results)
    with atomic.staged(stem.with_suffix(".md")) as staging:
        staging.write_text(format_markdown(results), encoding="utf-8")
    plot(stem.with_suffix(".png"), plan, results, store)
    logger.info("Wrote %s.json, .md and .png.", stem)
    return results
