"""Networks judged against series that were measured, such as the level of a well."""

import numpy as np
import pandas as pd
import pytest
from conftest import QUICK

import hydroke_torch as hk
from hydroke_torch.readers.read_basin import read_series


def test_measured_series_may_be_weekly_gappy_or_only_in_the_test_years(quick_study):
    unit = quick_study.activations["HN1"]
    other_years = pd.Series(np.roll(quick_study.series["soil_moisture"], 1096), quick_study.series.index)
    table = {"weekly": unit[::7], "late": unit["1985":][::3], "unrelated": other_years["1985":]}
    verdicts = quick_study.examine(pd.DataFrame(table)).verdicts.set_index("component")
    assert verdicts["verdict"].isin(["tracked", "encoded"]).tolist() == [True, True, False]
    assert verdicts["reason"].str.contains("earlier years").tolist() == [False, True, True]
    brief = quick_study.examine(unit["1987":]).verdicts
    assert brief["verdict"][0] == "undetermined"


def test_the_command_judges_a_file_of_measured_series(hydroke, quick_study, tmp_path):
    wells = quick_study.series["baseflow"][::7].rename("Well 1 (m)").round(3)
    wells.to_csv(tmp_path / "wells.csv", sep=";", decimal=",", date_format="%d.%m.%Y")
    options = [f"--{name}={value}" for name, value in QUICK.items() if not isinstance(value, bool)]
    code, output, _ = hydroke("study", "--components", "wells.csv", "--out", "run", *options)
    assert (
        code == 0
        and "They follow Well 1 (m), " in output
        and "Well 1 (m)" in (tmp_path / "run/report.html").read_text()
    )
    estimates = hk.load_study(tmp_path / "run").measured.findings.estimates
    np.testing.assert_allclose(estimates["value"], wells["1985":])
    assert estimates["value"].corr(estimates["estimate"]) > 0.3


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("date,soil,remarks\n2001-01-01,1.5,dry well\n2001-02-01,2,\n2001-03-01,3,new probe", "2001-01-01"),
        ("date,soil\n01/01/2001,1.5\n01/02/2001,2\n01/03/2001,3", "2001-01-01"),
        ("date;soil\n2001-01;1,5\n2001-02;2\n2001-03;3", "2001-01-15"),
        ("year,month,soil\n2001,Jan,1.5\n2001,Feb,2\n2001,Mar,3\nMean,,2.2", "2001-01-15"),
    ],
)
def test_measured_series_may_be_monthly_and_have_remarks(tmp_path, content, first):
    (tmp_path / "soil.csv").write_text(content)
    table = read_series(tmp_path / "soil.csv")
    assert table.to_dict("list") == {"soil": [1.5, 2, 3]}
    assert table.index.tolist() == [pd.Timestamp(first) + pd.DateOffset(months=n) for n in range(3)]


@pytest.mark.parametrize("code", [9999, 999.9, -999, -9.99, 1e20, -3.4e38])
def test_codes_in_a_measured_series_are_gaps(quick_study, code):
    soil = quick_study.components["soil_moisture"][::7].rename("probe")
    coded = soil.mask(np.arange(len(soil)) % 60 == 0, code)
    found, clean = (quick_study.examine(one) for one in (coded, soil.where(coded != code)))
    pd.testing.assert_frame_equal(found.verdicts, clean.verdicts)
    assert "code for a missing day" in " ".join(found.notes)


def test_reading_options_reach_the_components_beside_a_calibration(hydroke, quick_study, tmp_path):
    soil = quick_study.components["soil_moisture"][::7].round(1).rename("probe")
    marked = np.arange(len(soil)) % 60 == 0
    soil.mask(marked, 55.55).to_csv(tmp_path / "soil.csv", sep=";", decimal=",")
    quick_study.calibration.save(tmp_path / "fit", report=False)
    light = [part for name in ("seeds", "epochs", "controls") for part in (f"--{name}", QUICK[name])]
    options = ["--decimal", ",", "--missing", "55,55", "--no-laws", "--no-report", "--out", "run", *light]
    assert hydroke("study", "--calibration", "fit", "--components", "soil.csv", *options)[0] == 0
    expected = quick_study.examine(soil.mask(marked)).correlations
    pd.testing.assert_frame_equal(
        hk.load_study("run").measured.correlations, expected, check_column_type=False
    )
