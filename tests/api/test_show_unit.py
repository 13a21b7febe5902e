"""Results in another unit of flow than the file's."""

import pandas as pd
import pytest
from conftest import assert_same, write_list

import hydroke_torch as hk

LIGHT = ["--restarts", 1, "--generations", 5, "--no-refine"]
FIRST_FLOWS = {"m3/s": 143, "cfs": 5050.0, "L/s": 143_000, "ML/day": 12_355.2, "m3/day": 12_355_200}
FIRST_FLOWS |= {"mm/day": 4.15104, "in/day": 0.163427}
"""The Fulda's 143 m³/s on 2,976.41 km², worked by hand."""


@pytest.mark.parametrize(("unit", "first"), FIRST_FLOWS.items())
def test_flows_come_in_each_unit_that_is_read(quick_study, unit, first):
    shown = quick_study.shown_in(unit)
    assert shown.flows()[f"observed ({unit})"].iloc[0] == pytest.approx(first, rel=1e-5)
    assert shown.series is quick_study.series and quick_study.basin.flow_unit == "m3/s"


def test_every_command_shows_that_unit_and_no_other(hydroke, tmp_path):
    few = ["--seeds", 1, "--epochs", 5, "--controls", 0]
    code, output, _ = hydroke("study", *LIGHT, *few, "--show-unit", "ft³/s", "--out", "run")
    study = hk.load_study(tmp_path / "run")
    days = study.series.query("period == 'test'")
    cfs = ((days["network"] - days["observed"]) ** 2).mean() ** 0.5 * 2976.41 / 86.4 / 0.3048**3
    assert code == 0 and "RMSE, cfs" in output and f" {cfs:,.0f} " in output
    assert "m³" not in (tmp_path / "run/report.html").read_text("utf-8")

    assert hydroke("calibrate", *LIGHT, "--show-unit", "mm", "--out", "fit")[1].count("RMSE, mm/day") == 1
    for folder, command in {
        "run": ["report", "run"],
        "both": ["compare", "fit", "run", "--out", "both"],
        "wet": ["simulate", "run", "--rain", "+10%", "--out", "wet"],
    }.items():
        assert hydroke(*command, "--show-unit", "L/s")[0] == 0
        page = (tmp_path / folder / "report.html").read_text("utf-8")
        assert ", L/s" in page and ", cfs" not in page
    flows = pd.read_csv(tmp_path / "wet/flows.csv", index_col="date", parse_dates=True)["baseline (L/s)"]
    assert flows.mean() == pytest.approx(
        hk.load_study(tmp_path / "wet").baseline["flow"][flows.index].mean() * 2976.41e6 / 86400
    )
    assert_same(hk.load_study(tmp_path / "run"), study)


def test_a_batch_shows_it_in_each_basin(fulda, tmp_path, scheduler):
    basins = write_list(tmp_path, fulda, ["one"])
    options = {
        "restarts": 1,
        "generations": 5,
        "seeds": 1,
        "epochs": 2,
        "controls": 0,
        "laws": False,
        "reports": False,
    }
    hk.run_batch(basins, tmp_path / "out", show_unit="m3/s", scheduler=scheduler, **options)
    assert pd.read_csv(tmp_path / "out/one/flows.csv")["observed (m3/s)"][0] == pytest.approx(143)
    with pytest.raises(hk.HydrokeError, match="Unknown flow unit"):
        hk.run_batch(basins, tmp_path / "other", show_unit="buckets")


def test_a_volume_with_no_area_is_refused_before_the_work(fulda, hydroke, tmp_path):
    with pytest.raises(hk.HydrokeError, match="--area"):
        hk.run_study(hk.Basin(fulda.table, latitude=50.8), show_unit="m3/s", progress=pytest.fail)
    code, _, errors = hydroke("study", "--show-unit", "buckets")
    assert code == 1 and "m3/s" in errors and not list(tmp_path.glob("runs/*"))
