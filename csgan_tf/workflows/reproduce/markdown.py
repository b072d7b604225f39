"""An experiment's results as Markdown, ours beside the paper's."""

from csgan_tf.workflows.reproduce.results import QUANTITY_TITLES, Results, by_column

_FORMATS = {"mse": "{:.4g}", "accuracy": "{:.2%}", "elbo": "{:.1f}"}


def format_markdown(results: Results) -> str:
    cells = [cell for panel in results["panels"] for cell in panel["cells"]]
    counts = sorted({cell["num_images"] for cell in cells if cell["status"] == "done"})
    tested = f", over {' or '.join(map(str, counts))} test images" if counts else ""
    paragraphs = [
        f"# {results['title']}",
        f"Budget: `{results['budget']}` ({results['budget_meaning']}).",
        f"Values: {QUANTITY_TITLES[results['quantity']]}{tested}. {results['note']}".strip(),
    ]
    for panel in results["panels"]:
        paragraphs += [f"## {panel['title']}", panel["note"]]
        if panel["data"] is not None:
            paragraphs += [_table(panel, results), *_reasons(panel)]
    return "\n\n".join(paragraphs) + "\n"


def _table(panel: Results, results: Results) -> str:
    show = _FORMATS[results["quantity"]].format
    columns: list[list[str]] = []
    for title, cells in by_column(panel).items():
        if not columns:
            columns.append([results["row_title"], *(str(cell["row"]) for cell in cells)])
        ours = (cell["status"] if cell["ours"] is None else show(cell["ours"]) for cell in cells)
        columns.append([title, *ours])
        if any(cell["paper"] is not None for cell in cells):
            theirs = ("" if cell["paper"] is None else show(cell["paper"]) for cell in cells)
            columns.append([f"{title}, paper", *theirs])
    # Padded, because the same text is printed to a terminal.
    widths = [max(3, *map(len, column)) for column in columns]
    header, *rows = zip(*columns, strict=True)
    rule = ["-" * (width - 1) + ":" for width in widths]
    return "\n".join(
        "| " + " | ".join(map(str.rjust, line, widths, strict=True)) + " |"
        for line in (header, rule, *rows)
    )


def _reasons(panel: Results) -> list[str]:
    lines = (
        f"{cell['status'].capitalize()}: {cell['reason'].rstrip('.')}."
        for cell in panel["cells"]
        if "reason" in cell
    )
    return list(dict.fromkeys(lines))
