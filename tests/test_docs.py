"""The examples in the docs and the notebook run."""

import pathlib
import re

import nbclient
import nbformat
import pyarrow.csv
import pytest

import tfctr

ROOT = pathlib.Path(__file__).parent.parent
EXAMPLES = {
    page.name: "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_page(page, log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyarrow.csv.write_csv(log, "clicks.csv")
    names = {}
    exec(EXAMPLES[page], names)
    assert isinstance(names["spec"], tfctr.FeatureSpec)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=300)
    assert list(tmp_path.glob("models/*/1/saved_model.pb"))
