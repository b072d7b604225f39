"""Error against the number of measurements, from one run and the first rows of its operator."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from csgan_tf.archives import write_json
from csgan_tf.runs.run import Run
from csgan_tf.workflows.evaluation import figures, files
from csgan_tf.workflows.evaluation.scoring import Metrics, evaluate


def sweep(
    run: Run, counts: Sequence[int], baselines: Sequence[str], output: str | Path, **scene: Any
) -> list[Metrics]:
    """`evaluate` for each count. `output` gets the list as metrics.json, and a plot."""
    output = files.as_folder(output)
    shorter = [run.with_first_rows(count) for count in counts]
    scores = [evaluate(each, baselines, **scene) for each in shorter]
    files.clear(output)
    write_json(Path(output, files.METRICS), {"by_num_measurements": scores})
    figures.error_curves(Path(output, files.ERROR_CURVES), counts, _errors(scores))
    return scores


def format_sweep(counts: Sequence[int], scores: Sequence[Metrics]) -> str:
    lines = [f"{'MSE at m =':20}" + "".join(f"{count:10}" for count in counts)]
    for name, errors in _errors(scores).items():
        lines.append(f"{name:20}" + "".join(f"{error:10.6f}" for error in errors))
    for name in scores[0]["accuracy"]:
        shares = (f"{each['accuracy'][name]:10.2%}" for each in scores)
        lines.append(f"{'accuracy, ' + name:20}" + "".join(shares))
    return "\n".join(lines)


def _errors(scores: Sequence[Metrics]) -> dict[str, list[float]]:
    """A fallback may step in at only some of the counts."""
    tables = [each["reconstruction"] for each in scores]
    names = dict.fromkeys(name for table in tables for name in table)
    return {
        name: [table.get(name, {}).get("mse", float("nan")) for table in tables] for name in names
    }
