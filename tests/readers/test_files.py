"""What `read_basin` takes: paths, lists, streams and frames."""

import json
import zipfile

import pandas as pd
import pytest
from conftest import CASES, assert_values, text

import hydroke_torch as hk


def test_archives_and_older_json_are_refused_for_what_they_are(tmp_path):
    with zipfile.ZipFile(tmp_path / "rain.zip", "w") as archive:
        archive.writestr("rain.csv", "date,rain\n2001-03-01,4\n")
    with pytest.raises(hk.HydrokeError, match="zip archive. Unpack"):
        hk.read_basin(tmp_path / "rain.zip")
    with pytest.raises(hk.HydrokeError, match="WaterML"):
        text(json.dumps({"value": {"timeSeries": []}}))


def test_lists_of_files_and_other_objects():
    for files in ([CASES / "consecutive-a.csv", CASES / "consecutive-b.csv"], CASES.glob("consecutive-*")):
        assert_values(hk.read_basin(files), "2001-03-01", rain=[4, 0, 2, 0])
    with pytest.raises(hk.HydrokeError, match="Cannot read a dict"):
        hk.read_basin({"rain": [1]})


def test_files_without_headers_each_need_their_own(tmp_path):
    for name, value in (("p.txt", 4), ("q.txt", 1)):
        (tmp_path / name).write_text(f"2001-03-01 {value}\n")
    with pytest.raises(hk.HydrokeError, match="Tie one to each"):
        hk.read_basin(tmp_path.glob("*.txt"), header="date,rain")
    basin = hk.read_basin(tmp_path.glob("*.txt"), header=["p.txt:date,rain", "q.txt:date,flow (mm)"])
    assert_values(basin, "2001-03-01", rain=[4], flow=[1])


def test_a_frames_numbers_arrive_to_the_last_bit(fulda):
    table = fulda.table.rename(columns={"flow": "flow (mm/day)"}) / 3
    assert (hk.read_basin(table).table.to_numpy() == table.to_numpy()).all()


def test_notes_and_sources_name_files_without_their_folders(tmp_path):
    paths = [tmp_path / folder / "rain.csv" for folder in ("east", "west")]
    for path in paths:
        path.parent.mkdir()
        path.write_text("Area: 10 km2\ndate,rain,v\n2001-03-02,4,1\n2001-03-01,,1\n2001-03-03,T,1\n")
    flow = pd.DataFrame({"date": ["2001-03-02"], "flow (mm)": [1]})
    flow.to_excel(tmp_path / "east" / "flow.xlsx", index=False)
    with paths[1].open() as stream:
        basin = hk.read_basin(paths[0], stream, tmp_path / "east" / "flow.xlsx", accept="date-order")
    said = " ".join(basin.sources + basin.notes)
    assert not any(folder in said for folder in ("east", "west", tmp_path.name))
    assert all(name in said for name in ("rain.csv (no. 1)", "rain.csv (no. 2)", "flow.xlsx (Sheet1)"))
    tied = hk.read_basin(paths, pet_column="west/rain.csv:v", accept="date-order")
    assert [one for one in tied.sources if one.startswith("pet")] == [
        "pet: 'v' in rain.csv (no. 2) (table), in mm/day"
    ]
    with pytest.raises(hk.HydrokeError, match="east.rain.csv, line"):
        hk.read_basin(paths)
