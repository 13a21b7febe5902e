"""What a file says of its station: its number, area, latitude and codes."""

import numpy as np
import pytest
from conftest import assert_values, case, text

import hydroke_torch as hk


def rdb(site, *rows):
    lines = [f"USGS\t{site}\t2001-03-0{day}\t{value}\t{code}\n" for day, value, code in rows]
    return (
        "agency_cd\tsite_no\tdatetime\t1_00060_00003\t1_00060_00003_cd\n5s\t15s\t20d\t14n\t10s\n"
        + "".join(lines)
    )


def test_flow_of_two_gauges_is_not_spliced():
    first, second, same = rdb("0101", (1, 5, "A")), rdb("0202", (2, 6, "A")), rdb("101", (2, 6, "A"))
    with pytest.raises(hk.HydrokeError, match="different gauges: 0101.*0202.*--accept stations"):
        text(first, second, area_km2=10)
    assert len(text(first, second, area_km2=10, accept="stations").table) == 2
    assert len(text(first, same, area_km2=10).table) == 2


def test_a_dry_river_has_zero_flow():
    content = rdb("01", (1, "Dry", "P"), (2, "Ice", "P"), (3, "ZFl", "P"), (4, "", "P Dry"))
    assert_values(text(content, area_km2=10), "2001-03-01", flow=[0, np.nan, 0, 0])


@pytest.mark.parametrize(
    ("preamble", "area", "latitude"),
    [
        ("Lake area: 950 km2\nCatchment area: 1870 km2\n", 1870, None),
        ("station,description,Below a reservoir of area 12 km2 at latitude: 3.5 or so\n", None, None),
        ("# USGS 01 A CREEK\n# latitude: 37.50000\n# drainage area: 1870.00 km2\n", 1870, 37.5),
        ("Latitude;36,5 S\nArea (sq mi);100\n", pytest.approx(259, abs=0.01), -36.5),
    ],
)
def test_figures_come_from_lines_that_say_nothing_else(preamble, area, latitude):
    basin = text(preamble + "date,rain\n2001-03-01,4\n")
    assert (basin.area_km2, basin.latitude) == (area, latitude)


def test_two_areas_need_the_option_and_grdc_states_its_own():
    with pytest.raises(hk.HydrokeError, match="disagree on the area.*--area.*area_km2"):
        text("Area: 950 km2\nCatchment area: 1870 km2\ndate,rain\n2001-03-01,4\n")
    basin = case("unit-before-number.day")
    assert (basin.area_km2, basin.latitude) == (86.4, 48.5)


def test_a_station_above_the_header_keeps_flows_apart():
    with pytest.raises(hk.HydrokeError, match="different gauges"):
        text(*(f"Station: 40101{n}\ndate,flow (mm)\n2001-03-0{n},1\n" for n in (1, 2)))


def test_a_latitude_column_keeps_its_hemisphere_and_drops_codes():
    assert text("date;lat (S);rain\n2001-03-01;35,5;1\n2001-03-02;-99;1\n").latitude == -35.5
