"""Runs that are saved with no report, and reports that are drawn afterwards."""

import gc
import pickle
import tarfile
import tracemalloc
from dataclasses import replace

import pytest
from conftest import QUICK, ROOT

import hydroke_torch as hk
from hydroke_torch.batch.folders import run_files
from hydroke_torch.run_folder.format import to_tree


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


def list_of(count, fulda, folder):
    table = fulda.table[["rain", "temperature", "flow"]]
    table.set_axis(["rain (mm)", "temperature (C)", "flow (mm/day)"], axis=1).to_csv(folder / "record.csv")
    rows = [f"b{number},record.csv,50.8\n" for number in range(count)]
    (folder / "basins.csv").write_text("name,files,latitude\n" + "".join(rows))
    return folder / "basins.csv"


def test_a_batch_without_reports_draws_them_when_it_is_run_again(fulda, hydroke, tmp_path):
    basins, out = list_of(1, fulda, tmp_path), tmp_path / "out"
    light = [f"--{name}={value}" for name, value in QUICK.items() if not isinstance(value, bool)]
    assert hydroke("batch", basins, "--out", out, "--no-reports", *light)[0] == 0
    assert (
        not (out / "b0" / "report.html").exists()
        and "b0/report.html" not in (out / "summary.html").read_text()
    )
    assert "is a batch" in hydroke("report", out)[2]
    code, printed, _ = hydroke("batch", basins, "--out", out, *light)
    assert code == 0 and "1 of them in an earlier run" in printed
    assert (out / "b0" / "report.html").is_file() and "b0/report.html" in (out / "summary.html").read_text()


def test_the_client_keeps_no_basin_s_record_or_result(fulda, quick_study, tmp_path, monkeypatch):
    """On a real local cluster, whose worker answers each basin with one stored result."""
    stored = tmp_path / "result.pickle"
    stored.write_bytes(
        pickle.dumps(run_files(lambda: (quick_study, to_tree(quick_study)), False, hk.__version__))
    )
    monkeypatch.setattr(
        "hydroke_torch.batch.status.run_files", lambda *job: pickle.loads(stored.read_bytes())
    )
    monkeypatch.setattr(
        "hydroke_torch.batch.listing.read_basin",
        lambda *_, name, **__: replace(fulda, name=name, table=fulda.table.copy()),
    )
    held = []

    def note_memory(stage, done, total):
        if done == 3:
            tracemalloc.start()
        if done in (6, 26):  # at both, as many basins are on their way
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
        if done == 26:
            tracemalloc.stop()

    hk.run_batch(
        list_of(30, fulda, tmp_path), tmp_path / "out", workers=1, reports=False, progress=note_memory
    )
    assert (held[1] - held[0]) / 20 < fulda.table.to_numpy().nbytes / 2
