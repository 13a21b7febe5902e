"""Runs that are saved with no report, and reports that are drawn afterwards."""

import tarfile

import pytest
from conftest import ROOT

import hydroke_torch as hk


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_a_report_that_is_drawn_later_is_the_one_that_would_have_been_drawn(quick_study, hydroke, tmp_path):
    at_once, later = quick_study.save(tmp_path / "a"), quick_study.save(tmp_path / "b", report=False)
    assert not (later / "report.html").exists() and not (later / "figures").exists()
    assert hydroke("report", "b")[0] == 0
    assert contents(later) == contents(at_once)
    quick_study.save(later, overwrite=True, report=False)
    assert not (later / "report.html").exists()


def test_a_user_s_own_files_are_never_drawn_over(quick_study, tmp_path, monkeypatch):
    folder = quick_study.calibration.save(tmp_path / "run", report=False)
    (folder / "figures").mkdir()
    (folder / "figures" / "hydrographs.png").write_text("mine")
    before = contents(folder)
    with pytest.raises(hk.HydrokeError, match="hydrographs.png is not part of the run"):
        hk.draw_report(folder)
    assert contents(folder) == before
    (folder / "figures" / "hydrographs.png").rename(folder / "figures" / "mine.png")
    monkeypatch.chdir(folder)
    assert hk.draw_report(".").is_file() and (folder / "figures" / "mine.png").read_text() == "mine"


def test_a_damaged_run_s_report_does_not_outlive_it(quick_study, tmp_path):
    folder = quick_study.calibration.save(tmp_path / "run")
    (folder / "figures" / "mine.png").write_text("mine")
    (folder / "study.json").write_text("{")
    quick_study.save(folder, overwrite=True, report=False)
    assert [name for name in contents(folder) if name.endswith((".png", ".html"))] == ["figures/mine.png"]


def test_a_folder_of_the_first_release_keeps_its_data_and_its_format(tmp_path):
    with tarfile.open(ROOT / "tests" / "data" / "format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = next(tmp_path.rglob("mlp"))
    data = {name: content for name, content in contents(folder).items() if name.endswith((".csv", ".npz"))}
    assert "hydroke_torch 0.1.0" in hk.draw_report(folder).read_text(encoding="utf-8")
    assert data.items() <= contents(folder).items()
    assert '"format_version": 1' in (folder / "study.json").read_text() and len(
        hk.load_study(folder).verdicts
    )
