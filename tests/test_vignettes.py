import json
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "vignettes").glob("*.ipynb"))


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def needs_r(path):
    return any("pm.r." in cell.source for cell in code_cells(nbformat.read(path, as_version=4)))


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, id=path.stem, marks=[pytest.mark.r] if needs_r(path) else []) for path in NOTEBOOKS],
)
def test_a_vignette_runs_without_errors_or_unplanned_warnings(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    printed = [output.get("text", "") for cell in code_cells(notebook) for output in cell.outputs]
    assert not [text for text in printed if "DataWarning" in text or "ConvergenceWarning" in text]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_vignette_is_stored_with_the_outputs_of_one_clean_run(path):
    cells = code_cells(nbformat.read(path, as_version=4))
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert any(cell.outputs for cell in cells)
    assert '"stderr"' not in json.dumps([cell.outputs for cell in cells])
