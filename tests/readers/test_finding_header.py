"""Tables as people save and type them: the clean file's result, or a message that names the cause."""

import csv
import tracemalloc
from itertools import zip_longest

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hydroke_torch as hk
from hydroke_torch.readers import files, finding_header, sheet

HEADER = "date,rain (mm),flow (mm/day)\n"


@pytest.fixture
def read(tmp_path):
    def run(*texts, **options):
        paths = [tmp_path / f"file{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return hk.read_basin(*paths, **options)

    return run


def random_basin(seed, days=60):
    random = np.random.default_rng(seed)
    dates = pd.date_range(
        pd.Timestamp("1930") + pd.Timedelta(days=int(random.integers(30_000))), periods=days, unit="s"
    )
    columns = {
        "rain": random.exponential(6, days),
        "temperature": random.normal(5, 9, days),
        "flow": random.exponential(1, days),
    }
    table = pd.DataFrame(columns, dates.rename("date")).round(2)
    table.iloc[1:-1] = table.iloc[1:-1].mask(random.random((days - 2, 3)) < 0.05)
    return table


SPELLINGS = [
    "%Y-%m-%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%Y%m%d",
    "%d-%b-%Y",
    "%B %d, %Y",
    "%Y/%m/%d 09:00",
    "%d/%m/%y",
    "parts",
]
NAMES = [
    ("rain (mm)", "temperature (°C)", "flow (m³/s)", 1, (1, 0), 1 / 0.864),
    ("PRECIP_IN", "Tmean_F", "Q_cfs", 1 / 25.4, (1.8, 32), 35.3146667215 / 0.864),
    ("Niederschlag [mm]", "Temperatur [K]", "Abfluss [l/s]", 1, (1, 273.15), 1000 / 0.864),
    ("Rainfall in cm", "Air temp deg C", "Discharge ML/day", 0.1, (1, 0), 100),
]


@settings(max_examples=150)
@given(
    st.integers(0, 9999),
    st.sampled_from(SPELLINGS),
    st.sampled_from(NAMES),
    st.sampled_from(
        [(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), ("|", "."), "xlsx", "frame"]
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["", "NA", "-999"]),
    st.booleans(),
    st.booleans(),
)
def test_round_trip(tmp_path_factory, seed, spelling, names, form, encoding, missing, title, backwards):
    truth = random_basin(seed)
    rain, temperature, flow, rain_scale, (scale, offset), flow_scale = names
    table = pd.DataFrame(
        {
            rain: truth.rain * rain_scale,
            temperature: truth.temperature * scale + offset,
            flow: truth.flow * flow_scale,
        }
    )
    days = truth.index
    table = table.assign(
        **{"Year": days.year, "Month": days.month, "Day": days.day}
        if spelling == "parts"
        else {"Date": days.strftime(spelling)}
    )
    table = table.iloc[::-1, ::-1] if backwards else table
    source = tmp_path_factory.mktemp("basin") / "basin.dat"
    if form == "frame":
        source = table.reset_index(drop=True)
    elif form == "xlsx":
        with source.open("wb") as file:
            table.to_excel(file, index=False, startrow=2 * title, na_rep=missing, engine="openpyxl")
    else:
        text = table.to_csv(index=False, sep=form[0], decimal=form[1], na_rep=missing, float_format="%.10g")
        source.write_text("Rain and flow, exported 2024-05-01\n\n" * title + text, encoding=encoding)
    basin = hk.read_basin(source, area_km2=100)
    pd.testing.assert_frame_equal(basin.table, truth, check_freq=False, check_index_type=False, atol=1e-7)


@pytest.mark.parametrize(
    "text",
    [
        "date,Prec,Q\n#,mm/day,mm/day\n01.01.1979,1.5,2\n02.01.1979,0,1\n",
        "# date rain_mm flow_mm\n19790101 1.5 2\n19790102 0 1\n",
        "Date        Rain (mm)  Flow (mm/d)\n1979-01-01        1.5            2\n1979-01-02          0            1\n",
        "date rain flow\n   mm mm/day\n1979-01-01 1.5 2\n1979-01-02 0 1\n",
        ",rain,flow [mm/d]\n1979-01-01,1.5,2\n,,\n1979-01-02,T,1\nTotal,1.5,3\n",
        "sep=;\nTag;Regen;Abfluss (mm)\n1.1.1979;1,5;2\n2.1.1979;0;1\n;;\n",
        'date,rain,rain_flag,flow (mm),comment\n28856,1.5,A,2,"a ""wet, wet day\n28857,0,,1,\n',
        HEADER
        + "1979-01-01,1.5,2\n"
        + HEADER
        + "1979-01-02,0,1\n1979-01-02,0.0,1\n1979-01-01,-999999,-999999\n",
    ],
)
def test_typed_tables(read, text):
    table = read(text).table
    assert table.to_dict("list") == {"rain": [1.5, 0], "flow": [2, 1]} and table.index[0] == pd.Timestamp(
        "1979-01-01"
    )


def test_a_missing_row_is_a_gap_and_lags_go_by_date(read):
    basin = read(HEADER + "2004-12-29,1,1\n2004-12-30,2,2\n2005-01-01,3,3\n2005-01-02,4,4\n")
    assert basin.table.loc["2004-12-31"].isna().all() and "missing on 1 day" in " ".join(basin.notes)
    assert hk.lagged_inputs(basin.table, [("flow", 1)])["Q(t-1)"].get("2005-01-01") is None


def test_words_and_codes_for_missing_are_counted(read):
    marks = ["1", "Ice", "Eqp", "", "NA", "-99", "-999", "-9999.0", "2"]
    basin = read(HEADER + "".join(f"2000-01-0{day},1,{mark}\n" for day, mark in enumerate(marks, 1)))
    assert basin.table["flow"].count() == 2 and "7 of 9 values are missing (Ice, Eqp" in basin.notes[0]


@pytest.mark.parametrize(
    ("unit", "value"),
    [("cfs", 100), ("m3/s", 2.8317), ("L/s", 2831.7), ("ML/day", 244.66), ("mm/day", 2.4466)],
)
def test_100_cfs_on_100_km2(read, unit, value):
    basin = read(f"date,flow\n2000-01-01,{value}\n", flow_unit=unit, area_km2=100)
    assert basin.table["flow"].item() == pytest.approx(2.447, abs=5e-4)
    assert basin.table["flow"].item() * basin.flow_factor == pytest.approx(value)


@pytest.mark.parametrize(
    "texts",
    [
        ["date,rain_a,Hyden rain (mm)\n2000-01-01,2,4\n2000-01-02,,6\n"],
        ["station,date,rain\n01,2000-01-01,2\n02,2000-01-01,4\n02,2000-01-02,6\n"],
        ["date,rain\n2000-01-01,2\n", "Datum;P (cm)\n01.01.2000;0,4\n02.01.2000;0,6\n"],
    ],
)
def test_rain_is_the_mean_of_the_gauges_that_reported(read, texts):
    assert read(*texts).table["rain"].tolist() == [3, 6]


def test_options_name_columns(read):
    text = "when,Hyden,Jackson,Q_obs,Q_sim,snow\n2000-01-01,1,3,5,6,7\n"
    basin = read(
        text,
        date_column="when",
        rain_column=["hyden", "Jackson"],
        flow_column="Q_sim",
        flow_unit="mm",
        extra_columns="snow",
    )
    assert basin.table.iloc[0].to_dict() == {"rain": 2, "flow": 6, "snow": 7}


@pytest.mark.parametrize(
    ("rows", "options", "flows"),
    [
        (['"1,234.5"', '"1,234"'], {}, [1234.5, 1234]),
        (['"1.234,5"', "1.234"], {}, [1234.5, 1234]),
        (['"1,234"', "987"], {"decimal": "."}, [1234, 987]),
    ],
)
def test_thousands_separators(read, rows, options, flows):
    text = "date,flow (ML/day)\n" + "".join(f"2000-01-0{day},{row}\n" for day, row in enumerate(rows, 1))
    assert read(text, area_km2=1000, **options).table["flow"].tolist() == pytest.approx(
        np.divide(flows, 1000)
    )


def days(count, start="1980-01-01", step="D", spelling="%Y-%m-%d", values="3,1"):
    return "".join(f"{day:{spelling}},{values}\n" for day in pd.date_range(start, periods=count, freq=step))


MISTAKES = [
    (HEADER + days(2) + "1980-01-02,3,2\n", "line 4.*1980-01-02.*twice"),
    (HEADER + days(2) + "1980-01-03,3,about 2\n", "file0.csv, line 4: 'about 2'"),
    (HEADER + days(2) + "1980-01-03,inf,2\n", "line 4: 'inf'"),
    (HEADER + days(2) + "1980-01-03,3,-2\n", "line 4.*negative"),
    (HEADER + days(2) + "1980-01-03,3,5,2\n", "line 4.*decimal comma"),
    (HEADER + days(2) + "1980-02-30,3,2\n", "line 4.*1980-02-30"),
    (HEADER + days(9) + "19600-01-10,3,2\n", "line 11.*19600"),
    (HEADER + days(9) + "0960-01-10,3,2\n", "line 11.*0960"),
    (HEADER + days(9) + "2080-01-10,3,2\n", "line 11.*2080"),
    ("year,month,day,rain\n1960,1,1,3\n19600,1,2,3\n", "line 3.*19600"),
    (HEADER + days(72, step="h", spelling="%Y-%m-%d %H:%M"), "hourly"),
    (HEADER + days(36, step="MS"), "monthly"),
    (HEADER + days(36, step="MS", spelling="%d/%m/%Y"), "monthly"),
    (HEADER + days(36, step="MS", spelling="%Y-%m"), "monthly"),
    ("year,month,rain\n1980,1,30\n1980,2,40\n", "step is a month"),
    (HEADER + "01/02/1980,3,1\n05/07/1980,3,1\n", "day or the month first"),
    ("date,flow (cfs),Q_m3s\n" + days(2), "'flow \\(cfs\\)' and 'Q_m3s'.*--flow-column"),
    ("date,rain,precipitation\n" + days(2), "--rain-column"),
    ("date,rain,flow\n" + days(2), "no unit.*--flow-unit"),
    ("date,rain (mm/h),flow (mm)\n" + days(2), "unknown unit 'mm/h'"),
    ("date,rain,flow (m3/s)\n" + days(2), "--area"),
    ("date,rain,temperature\n" + days(2, values="3,75"), "--temperature-unit"),
    (HEADER + days(400, values="3,35"), "Far more water leaves"),
    ("date,rain\n" + days(400, values="0.12"), "--rain-unit"),
    ("date,rain1,rain2\n" + days(100, values="3,0.12"), "another unit"),
    ('date,flow (mm)\n2000-01-01,"1,234"\n', "--decimal"),
    ("site,date,flow (mm)\n01,2000-01-01,1\n02,2000-01-02,1\n", "several gauges \\(01, 02\\)"),
    ("date rain_mm flow_mm\n2000-01-01 1 2\n2000-01-02 2\n", "line 3"),
    ("date,level\n2000-01-01,1\n", "found: date, level"),
    (days(3), "no header"),
    (HEADER, "no rows"),
    ("", "empty"),
    (b"\xd0\xcf\x11\xe0" + bytes(600), "Save it as"),
    (b"PK\x03\x04 broken", "xlsx"),
    ("{not json", "JSON. is not read"),
]


@pytest.mark.parametrize(("text", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistakes_are_named(read, text, message):
    with pytest.raises(hk.HydrokeError, match=message):
        read(text)


def test_conflicts_between_files_and_options(read):
    with pytest.raises(hk.HydrokeError, match="different flows on 1980-01-01"):
        read(HEADER + days(2), HEADER + days(2, values="3,2"))
    with pytest.raises(hk.HydrokeError, match="--flow-unit is cfs"):
        read(HEADER + days(2), flow_unit="cfs")
    with pytest.raises(hk.HydrokeError, match="No column is named 'Hyden'"):
        read(HEADER + days(2), rain_column="Hyden")


def test_a_runoff_ratio_just_above_one_passes_with_a_note(read):
    assert "runoff ratio is 1.10" in read(HEADER + days(400, values="3,3.3")).notes[-1]


@settings(max_examples=150)
@given(st.integers(0, 150), st.integers(0, 3), st.text(',;"\t \n-./:#09eT{é', max_size=3))
def test_a_damaged_file_never_crashes(tmp_path_factory, position, removed, inserted):
    text, path = HEADER + days(8), tmp_path_factory.mktemp("damaged") / "basin.csv"
    path.write_text(text[:position] + inserted + text[position + removed :])
    try:
        assert len(hk.read_basin(path).table) < 5 * 366
    except hk.HydrokeError as error:
        assert "basin.csv" in str(error)


@settings(max_examples=200)
@given(st.sampled_from(",;\t|"), st.booleans(), st.data())
def test_even_and_ragged_lines_are_cut_as_the_csv_module_cuts_them(separator, is_ragged, data):
    row = st.lists(st.text("09.-#é\\'", max_size=3), min_size=2 if is_ragged else 3, max_size=3)
    lines = [separator.join(cells) for cells in data.draw(st.lists(row, min_size=1, max_size=5))]
    columns = zip_longest(*csv.reader(lines, delimiter=separator), fillvalue="")
    assert finding_header.split("file", lines, separator).T.tolist() == list(map(list, columns))


def test_limits(read, monkeypatch):
    with pytest.raises(hk.HydrokeError, match="1,000,000 rows"):
        read(HEADER + "\n" * sheet.MAX_ROWS)
    with pytest.raises(hk.HydrokeError, match="500 years"):
        read(HEADER + days(9, "1700") + days(9, "2250"))
    monkeypatch.setattr(files, "MAX_MEGABYTES", 1e-5)
    with pytest.raises(hk.HydrokeError, match="limit"):
        read(HEADER + days(9))


def test_memory_grows_in_step_with_the_record(read):
    peaks = []
    for years in (4, 4, 40):
        text = HEADER + days(365 * years)
        tracemalloc.start()
        read(text)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 11 * peaks[1]
