"""`tfctr predict`: one line for each row, with the kept cells as text."""

import csv
import io

import pyarrow as pa
import pytest

import tfctr
from tfctr._cli import main

ROWS = "rid,site,price,click\nr1,a,1,\nr2,,,\n,,,\nr4,b,2,\n"


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    log = {"site": ["a", "b"] * 4, "price": [1.5, 2.5] * 4, "click": [0, 1] * 4}
    model = tfctr.models.Linear(tfctr.FeatureSpec.infer(log, "click"))
    return str(tfctr.export(model, tmp_path_factory.mktemp("export")))


@pytest.fixture
def predict(export, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "rows.csv").write_text(ROWS)

    def predict(*options, status=0):
        assert main(["predict", export, "in", "--keep=rid", *options]) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    return predict


def ids(text):
    return [row[0] for row in csv.reader(io.StringIO(text, newline=""))][1:]


def test_one_score_for_each_row(predict):
    assert ids(predict()) == ["r1", "r2", "", "r4"]


def test_kept_cells_stay_text_or_are_had_verbatim(predict, tmp_path):
    cells = ["a\r=1+1", "a\n=1", " =1", "-x7", "-1\n", "-7"]
    with (tmp_path / "in" / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["rid", "site", "price"], *([c, "a", 1] for c in cells)])
    assert ids(predict()) == ["a\r=1+1", "a\n=1", "' =1", "'-x7", "'-1\n", "-7"]
    assert ids(predict("--verbatim")) == cells


@pytest.mark.parametrize("name", ["s.csv", "s.csv.gz", "s.csv.bz2", "s.csv.zst"])
def test_the_output_keeps_its_mode_and_may_lie_among_the_inputs(predict, tmp_path, name):
    expected = predict()
    predict(f"-oin/{name}")
    (path := tmp_path / "in" / name).chmod(0o600)
    predict(f"-oin/{name}")
    assert pa.input_stream(path).read().decode() == expected
    assert path.stat().st_mode & 0o777 == 0o600
    assert {file.name for file in path.parent.iterdir()} == {"rows.csv", name}


def test_an_input_in_a_folder_is_never_overwritten(predict, tmp_path):
    (tmp_path / "in" / "more.csv").write_text(ROWS)
    assert "would overwrite it" in predict("-oin/more.csv", status=1)
    assert "hush" not in predict("-os3://me:hush@bucket/scores.csv", status=1)


def test_several_labels_get_a_column_each(tmp_path, capsys):
    (tmp_path / "rows.csv").write_text("site,click,like\n" + "a,1,0\nb,0,1\n" * 4)
    spec = tfctr.FeatureSpec.infer(tmp_path / "rows.csv", ["click", "like"])
    path = tfctr.export(tfctr.models.Linear(spec), tmp_path / "export")
    assert main(["predict", str(path), str(tmp_path / "rows.csv"), "--keep=site"]) == 0
    header, *lines = capsys.readouterr().out.splitlines()
    assert (header, len(lines)) == ("site,click,like", 8)
