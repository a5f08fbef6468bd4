import re

import nbformat
import pytest

from notebooks.execute import HERE, execute

NOTEBOOKS = pytest.mark.parametrize("path", sorted(HERE.glob("*.ipynb")), ids=lambda p: p.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


@NOTEBOOKS
def test_it_runs_on_the_committed_exports(path, tmp_path):
    shown = outputs(execute(path, tmp_path))
    assert "read from the export results/" in str(shown)
    assert any("image/png" in output.get("data", ()) for output in shown)


@NOTEBOOKS
def test_it_is_committed_executed_and_names_no_local_path(path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert not any(cell.metadata for cell in code)
    texts = [o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs(notebook)]
    assert not re.search(r"(?<![\w./])/[\w.-]+/", " ".join(texts))
