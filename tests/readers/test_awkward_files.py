"""Files of tests/cases that once gave a wrong record without a word, or were refused although they are ordinary."""

import io

import numpy as np
import pandas as pd
import pytest
from conftest import CASES, assert_values, case

import hydroke_torch as hk

NAN = np.nan


TIED = {
    "flow_column": "same-gauge-column-flow.csv:111111A",
    "rain_column": "same-gauge-column-rain.csv:111111A",
}
READ = [
    ("missing-code.csv", {}, {"rain": [4, 0, 1, 0], "flow": [0.5, NAN, NAN, 0.3]}),
    ("missing-code-rounding.csv", {}, {"rain": [4, 0, 1]}),
    ("split-tmin.csv split-tmax.csv", {}, {"temperature": [15, 18]}),
    ("month-named-mm.csv", {}, {"flow": [0.5, 0.4, 0.3]}),
    ("unit-before-number.day", {}, {"flow": [2, NAN, 3]}),
    ("no-header.cdt", {"header": "date,rain (mm)"}, {"rain": [4, 0, 1.5]}),
    ("evaporation-named-e.csv", {}, {"rain": [4, 0], "temperature": [8, 9], "pet": [1.1, 1.4]}),
    ("consecutive-a.csv consecutive-b.csv", {}, {"rain": [4, 0, 2, 0]}),
    ("level-rows.csv", {"area_km2": 86.4}, {"flow": [2, 3]}),
    ("level-rows.csv", {"area_km2": 86.4, "flow_column": "Value", "flow_unit": "m3/s"}, {"flow": [2, 3]}),
    ("utc-evening-flow.csv", {"time_zone": "Australia/Brisbane"}, {"flow": [1, 5, 2]}),
    ("utc-evening-flow.csv", {"time_zone": "+10:00"}, {"flow": [1, 5, 2]}),
    ("rain-statistics-as-gauges.csv", {"rain_column": "precipitation_mean"}, {"rain": [10, 0, 5]}),
    (
        "preamble-taken-for-header.csv",
        {"flow_column": "1>Site A>Outflow", "flow_unit": "mm"},
        {"flow": [5, 4]},
    ),
    (
        "same-gauge-column-flow.csv same-gauge-column-rain.csv",
        TIED | {"flow_unit": "mm"},
        {"rain": [4, 0, 1], "flow": [0.5, NAN, 0.3]},
    ),
]


@pytest.mark.parametrize(("names", "options", "expected"), READ, ids=[row[0] for row in READ])
def test_cases_that_are_read(names, options, expected):
    basin = case(*names.split(), **options)
    assert_values(basin, "2001-03-01", **expected)
    assert "mean of" not in " ".join(basin.notes)


REFUSED = [
    ("rain-statistics-as-gauges.csv", {}, "precipitation_stdev.*--rain-column"),
    ("pet-all-negative.csv", {}, "PET is negative"),
    ("utc-evening-flow.csv", {}, "line 2.*--time-zone"),
    ("utc-evening-flow.csv", {"time_zone": "Brisbane"}, "Unknown time zone"),
    ("no-header.cdt", {}, "no header.*--header"),
    ("preamble-taken-for-header.csv", {}, "found: Date, 1>Site A>Outflow.*--flow-column"),
    (
        "same-gauge-column-flow.csv same-gauge-column-rain.csv",
        {"flow_column": "111111A", "rain_column": "111111A", "flow_unit": "mm"},
        "both rain and flow.*FILE:111111A",
    ),
]


@pytest.mark.parametrize(("names", "options", "message"), REFUSED, ids=[row[0] for row in REFUSED])
def test_cases_that_are_refused(names, options, message):
    with pytest.raises(hk.HydrokeError, match=message):
        case(*names.split(), **options)


def test_uneven_spaces_and_a_day_of_the_year():
    assert_values(case("uneven-spaces.txt"), "2001-04-09", rain=[0, 3, 1], temperature=[18, 18, 16])


def test_a_code_is_quoted_as_the_file_has_it():
    with pytest.raises(hk.HydrokeError, match=r"-1\.2345.*--missing"):
        case("missing-code-shown-converted.csv", area_km2=500)
    assert (
        case("missing-code-shown-converted.csv", area_km2=500, missing="-1.2345").table["flow"].count() == 360
    )


def test_text_columns_that_one_space_parts():
    basin = case("narrow-day-column.met")
    assert basin.table.index[0] == pd.Timestamp("2001-01-01") and len(basin.table) == 181
    assert basin.table.loc["2001-04-10"].tolist() == pytest.approx([0.3, 5.0, 1.3])


def test_grdc_s_two_columns_of_figures():
    basin = case("two-figure-columns.day")
    assert (basin.table["flow"].count(), basin.area_km2, basin.latitude) == (60, 500, 48.5)
    content = (
        (CASES / "two-figure-columns.day")
        .read_bytes()
        .replace(b"3.472;   -999.000; -999", b"3.472; 5.000; 1")
    )
    flow = hk.read_basin(io.BytesIO(content)).table["flow"] * 500 / 86.4
    assert flow[:2].tolist() == pytest.approx([5, 3.403])


@pytest.mark.parametrize(
    "name", ["month-per-row.csv", "fixed-width.pcp", "results-with-markers.res.csv", "daily-mean-api.json"]
)
def test_a_layout_that_is_not_read_is_called_so(name):
    with pytest.raises(hk.HydrokeError, match="is not read. Bring a row") as refusal:
        case(name)
    assert not any(word in str(refusal.value) for word in ("USGS", "decimal", "no header"))
