"""The examples in the docs run."""

import pathlib
import re

import pyarrow.csv
import pytest

import tfctr

ROOT = pathlib.Path(__file__).parent.parent
EXAMPLES = {
    page.name: "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.slow
@pytest.mark.parametrize("page", EXAMPLES)
def test_page(page, log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyarrow.csv.write_csv(log, "clicks.csv")
    names = {}
    exec(EXAMPLES[page], names)
    assert isinstance(names["spec"], tfctr.FeatureSpec)
