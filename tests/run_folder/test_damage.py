"""A run folder's data are as they were saved, or loading says that they are not."""

import json
import shutil
import warnings
from contextlib import contextmanager

import pandas as pd
import pytest
from conftest import ROOT, assert_same
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import hydroke_torch as hk
from hydroke_torch.run_folder.saving import ReportWarning


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    shutil.unpack_archive(ROOT / "tests/data/format_1.tar.xz", folder)
    return folder


@pytest.fixture(scope="module")
def saved(old, tmp_path_factory):
    """A study in the present format, and what it loads as."""
    folder = hk.load_study(old / "mlp").save(tmp_path_factory.mktemp("format_2") / "run")
    return folder, hk.load_study(folder)


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved[0], tmp_path / "run")


def data_files(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix in (".csv", ".json", ".npz"))


@contextmanager
def holding(path, content):
    original = path.read_bytes()
    path.write_bytes(content)
    try:
        yield
    finally:
        path.write_bytes(original)


def as_a_spreadsheet_saves_it(path):
    table = pd.read_csv(path, parse_dates=["date"])
    return table.to_csv(index=False, date_format="%d/%m/%Y", float_format="%.9g").encode()


@settings(max_examples=150)
@given(st.data())
def test_any_cut_or_edit_is_harmless_or_found_out(saved, choices):
    folder, study = saved
    path = choices.draw(st.just(folder / "study.json") | st.sampled_from(data_files(folder)))
    content = path.read_bytes()
    start = choices.draw(st.randoms(use_true_random=True)).randrange(len(content))
    removed = choices.draw(st.sampled_from([0, 1, 2, 100, len(content)]))
    inserted = choices.draw(st.sampled_from([b"", b"1", b"7", b"-", b" ", b",", b"\r", b"\n", b"\xff"]))
    with holding(path, content[:start] + inserted + content[start + removed :]):
        try:
            loaded = hk.load_study(folder)
        except hk.HydrokeError:
            return
    assert_same(loaded, study)


def test_each_data_file_is_named_when_it_is_cut_or_missing(copy):
    for path in data_files(copy):
        content = path.read_bytes()
        with holding(path, content[: len(content) // 2]):
            with pytest.raises(hk.HydrokeError, match=f"damaged.*{path.name}"):
                hk.load_study(copy)
            path.unlink()
            with pytest.raises(hk.HydrokeError, match=path.name):
                hk.load_study(copy)


def test_a_series_saved_again_by_a_spreadsheet_is_found_out(copy):
    (copy / "series.csv").write_bytes(as_a_spreadsheet_saves_it(copy / "series.csv"))
    with pytest.raises(hk.HydrokeError, match="series.csv has been cut, edited or saved again"):
        hk.load_study(copy)


@pytest.mark.parametrize(
    "edit",
    [
        lambda manifest: manifest["calibrations"][0]["parameters"].update(bfi=0.123),
        lambda manifest: manifest["checksums"].pop("series.csv"),
        lambda manifest: manifest.pop("manifest_checksum"),
        lambda manifest: manifest.update(format_version=1),
    ],
)
def test_an_edit_of_the_manifest_is_found_out(copy, edit):
    manifest = json.loads((copy / "study.json").read_text())
    edit(manifest)
    (copy / "study.json").write_text(json.dumps(manifest))
    with pytest.raises(hk.HydrokeError, match="study.json has changed"):
        hk.load_study(copy)


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_line_endings_the_report_and_the_figures_do_not_matter(saved, copy, ending):
    for path in data_files(copy):
        if path.suffix != ".npz":
            path.write_bytes(ending.join(path.read_bytes().splitlines()) + ending)
    (copy / "report.html").write_text("my own words")
    shutil.rmtree(copy / "figures")
    assert_same(hk.load_study(copy), saved[1])


def test_a_run_with_a_damaged_manifest_can_be_replaced_and_added_files_survive(saved, copy):
    (copy / "study.json").write_text("{")
    (copy / "mine.txt").write_text("notes")
    saved[1].save(copy, overwrite=True, report=False)
    assert_same(hk.load_study(copy), saved[1])
    assert (copy / "mine.txt").read_text() == "notes"


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("series", as_a_spreadsheet_saves_it),
        ("neurons", lambda path: path.read_bytes()[:-4]),
    ],
)
def test_damage_that_shows_without_checksums_is_found_in_an_old_folder(old, name, damage):
    path = old / "mlp" / f"{name}.csv"
    with holding(path, damage(path)), pytest.raises(hk.HydrokeError, match=f"damaged.*{name}.csv"):
        hk.load_study(old / "mlp")


def test_every_old_folder_still_opens_with_windows_line_endings(old, tmp_path):
    for folder in old.iterdir():
        moved = shutil.copytree(folder, tmp_path / folder.name)
        for path in moved.glob("*.csv"):
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
        assert_same(hk.load_study(moved), hk.load_study(folder))


def test_a_fault_in_drawing_loses_no_result(saved, tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise ValueError("alpha (nan) is <outside> 0-1")

    monkeypatch.setattr(Figure, "savefig", fail)
    with warnings.catch_warnings():
        warnings.simplefilter("error", ReportWarning)  # even then
        with pytest.raises(ReportWarning, match=r"results are saved.*ValueError: alpha \(nan\)"):
            saved[1].save(tmp_path / "run")
    assert_same(hk.load_study(tmp_path / "run"), saved[1])
    assert "alpha (nan) is &lt;outside&gt;" in (tmp_path / "run" / "report.html").read_text()


@pytest.mark.parametrize(
    ("manifest", "message"),
    [({"format_version": 99}, "Upgrade"), ({"kind": "Study"}, "damaged"), (None, "not a saved run")],
)
def test_folders_that_cannot_be_loaded(tmp_path, manifest, message):
    if manifest:
        (tmp_path / "study.json").write_text(json.dumps({"format_version": 1, "files": []} | manifest))
    with pytest.raises(hk.HydrokeError, match=message):
        hk.load_study(tmp_path)
