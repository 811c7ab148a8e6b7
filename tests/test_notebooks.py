"""The notebooks run, and are committed with their outputs."""

import pathlib

import nbclient
import nbformat
import pytest

NOTEBOOKS = sorted((pathlib.Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    committed = kinds_of_output(notebook)
    assert any("image/png" in kinds for kinds in committed)
    assert kinds_of_output(nbclient.execute(notebook, cwd=str(tmp_path), timeout=300)) == committed


def kinds_of_output(notebook):
    cells = (cell.get("outputs", []) for cell in notebook.cells)
    return [{kind for output in outputs for kind in output.get("data", ())} for outputs in cells]
