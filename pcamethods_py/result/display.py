"""Results as text and as HTML."""

import html
from collections.abc import Mapping, Sequence

import pandas as pd

_MOST_ROWS = 12


def describe_data(shape: tuple[int, int], n_missing: int) -> dict[str, str]:
    """The facts that every result opens with."""
    return {
        "data": f"{shape[0]:,} samples x {shape[1]:,} variables",
        "missing": f"{n_missing / (shape[0] * shape[1]):.1%} ({n_missing:,} cells)",
    }


def as_text(
    title: str, facts: Mapping[str, str], remarks: Sequence[str], table: pd.DataFrame | None = None
) -> str:
    """A title, one fact a line, and a table."""
    lines = [title, *(f"  {name + ':':<13}{fact}" for name, fact in facts.items())]
    lines += [f"  {'note:':<13}{remark}" for remark in remarks]
    if table is not None:
        lines.append(table.to_string(max_rows=_MOST_ROWS, float_format="{:.4f}".format))
    return "\n".join(lines)


def as_html(
    title: str, facts: Mapping[str, str], remarks: Sequence[str], table: pd.DataFrame | None = None
) -> str:
    """The same for a notebook."""
    entries = [*facts.items(), *(("note", remark) for remark in remarks)]
    items = "".join(f"<li>{html.escape(name)}: {html.escape(fact)}</li>" for name, fact in entries)
    figures = (
        "" if table is None else table.to_html(max_rows=_MOST_ROWS, float_format="{:.4f}".format, border=0)
    )
    return f"<div><strong>{html.escape(title)}</strong><ul>{items}</ul>{figures}</div>"
