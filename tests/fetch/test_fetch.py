"""`hydroke fetch` against a loopback server that answers as the services' documents describe."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import pandas as pd
import pytest
from conftest import refuse_renames

import hydroke_torch as hk
from hydroke_torch.fetch import noaa

DAYS = pd.date_range("2001-01-01", periods=25).strftime("%Y-%m-%d")
STATIONS = [
    ("USC00000001", 37.6, "NEAR"),
    ("USC00000002", 37.9, "FURTHER"),
    ("USC00000003", 45.0, "FAR AWAY"),
]


class Services(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        url, fault = urlsplit(self.path), self.server.fault
        query = dict(parse_qsl(url.query))
        status, body = 200, self.usgs(url.path, query) if "ogcapi" in url.path else self.noaa(url.path, query)
        if (fault == "failed page" and "offset" in query) or (fault == "noaa down" and "access" in url.path):
            status, body = 500, "{}"
        if fault == "quota":
            status, body = 429, "{}"
        if "access" in url.path and self.server.busy_replies:
            self.server.busy_replies -= 1
            status, body = 503, "busy"
        self.send_response(status)
        self.send_header(
            "Content-Length", str(len(body) + 99 * (fault == "cut off" and "access" in url.path))
        )
        self.end_headers()
        self.wfile.write(body.encode())

    def usgs(self, path, query):
        if path.endswith("monitoring-locations/items"):
            site = {"monitoring_location_name": "A RIVER, KY", "drainage_area": 100.0}
            found = [
                {
                    "id": "USGS-01234567",
                    "properties": site,
                    "geometry": {"type": "Point", "coordinates": [-83.7, 37.5]},
                }
            ]
            return json.dumps({"features": found if "USGS-01234567" in query.values() else []})
        assert (query["parameter_code"], query["statistic_id"]) == ("00060", "00003")
        (first, last), offset = query["time"].split("/"), int(query.get("offset", 0))
        unit = "m^3/s" if self.server.fault == "other unit" else "ft^3/s"
        rows = [
            {"time": day, "time_series_id": series, "value": str(flow), "unit_of_measure": unit}
            for series, flows in self.server.flows.items()
            for day, flow in zip(DAYS, flows, strict=False)
            if first <= day <= last
        ]
        if self.server.fault == "no flow" or (self.server.fault == "empty page" and offset):
            rows = []
        following = f"{self.server.url}{path}?{urlencode(query | {'offset': offset + 10})}"
        links = [{"rel": "next", "href": following}] * (offset + 10 < len(rows))
        asked = query["properties"].split(",")
        features = [
            {"id": row["time_series_id"] + row["time"], "properties": {key: row.get(key) for key in asked}}
            for row in rows[offset : offset + 10]
        ]
        return json.dumps({"features": features, "links": links})

    def noaa(self, path, query):
        if path.endswith("inventory.txt"):
            return "".join(f"{id} {lat:8.4f}  -83.7000 PRCP 1950 2010\n" for id, lat, _ in reversed(STATIONS))
        if path.endswith("stations.txt"):
            return "".join(f"{id} {lat:8.4f}  -83.7000  200.0 KY {name:30}\n" for id, lat, name in STATIONS)
        assert (query["units"], query["dataset"]) == ("metric", "daily-summaries")
        station = query["stations"]
        if station in self.server.weather:
            return self.server.weather[station](query["startDate"], query["endDate"])
        rows = "".join(f'"{station}","{day}","{2 * int(station[-1])}.0",",,7","9.0","1.0"\n' for day in DAYS)
        header = '"STATION","DATE","PRCP","PRCP_ATTRIBUTES","TMAX","TMIN"\n'
        return {"no weather": header, "nothing": "", "a web page": "<html>busy</html>"}.get(
            self.server.fault, header + rows
        )


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("API_USGS_RETRIES", "0")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("API_USGS_PAT", raising=False)
    monkeypatch.setattr(noaa, "FIRST_WAIT_SECONDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Services) as server:
        server.fault, server.url = None, f"http://127.0.0.1:{server.server_port}"
        server.busy_replies, server.flows, server.weather = 0, {"main": range(100, 125)}, {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(hydroke, server):
    urls = ("--usgs-url", server.url, "--noaa-url", server.url)
    return lambda *more, gauge="01234567": hydroke(
        "fetch", "--gauge", gauge, "--period", "2001-01:2001-01", *urls, *more
    )


@pytest.fixture
def download(server, tmp_path):
    def run(stations=("USC00000001",), period="2001-01:2001-01", **options):
        urls = {"usgs_url": server.url, "noaa_url": server.url}
        return hk.fetch_basin("01234567", stations, period, tmp_path / "out", **urls, **options)

    return run


def observer(rain, attributes):
    """A station's reply. The highest temperature is 10 more than the day of the month, and the lowest 0."""

    def reply(first, last):
        rows = [
            f'USC00000001,{day},{mm},"{flags}",{10 + int(day[-2:])},"{flags}",0\n'
            for day, mm, flags in zip(DAYS, rain, attributes, strict=False)
            if first <= day <= last
        ]
        return "STATION,DATE,PRCP,PRCP_ATTRIBUTES,TMAX,TMAX_ATTRIBUTES,TMIN\n" + "".join(rows)

    return reply


def flow_in_cfs(path):
    basin = hk.read_basin(path)
    return (basin.table["flow"] * basin.flow_factor).tolist()


def test_the_files_read_as_one_basin_with_area_and_latitude(fetch, tmp_path):
    code, output, _ = fetch("--station", "USC00000001", "--station", "GHCND:USC00000002")
    basin = hk.read_basin(*sorted(tmp_path.glob("01234567/*.csv")))
    assert code == 0 and "flow on 25 of 31 days" in output
    assert (basin.area_km2, basin.latitude) == (259.0, 37.5)
    assert (basin.table["flow"] * basin.flow_factor).tolist() == pytest.approx(list(range(100, 125)))
    assert (basin.table["rain"] == 3).all() and (basin.table["temperature"] == 5).all()
    assert "not empty" in fetch()[2]


def test_stations_are_listed_nearest_first(fetch):
    lines = [line.split() for line in fetch("--list-stations")[1].splitlines() if "USC" in line]
    assert lines == [
        ["USC00000001", "NEAR", "11.1", "1950-2010"],
        ["USC00000002", "FURTHER", "44.5", "1950-2010"],
    ]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("failed page", "USGS request"),
        ("empty page", "cut short"),
        ("quota", "API_USGS_PAT"),
        ("no flow", "no daily flow"),
        ("other unit", "ft^3/s"),
        ("noaa down", "500"),
        ("no weather", "no rain or temperature"),
        ("nothing", "nothing"),
        ("a web page", "NOAA"),
        ("cut off", "NOAA request failed"),
    ],
)
def test_a_fault_is_an_error_and_leaves_no_files(fetch, server, tmp_path, fault, message):
    server.fault = fault
    code, _, errors = fetch("--station", "USC00000001")
    assert code == 1 and message in errors and not list(tmp_path.iterdir())


def test_a_busy_noaa_is_asked_again(download, server):
    server.busy_replies = 2
    assert len(download().files) == 2 and server.busy_replies == 0


@pytest.mark.parametrize(
    "reply", ["\n", '"STATION","DATE","PRCP"\n', "STATION,DATE,PRCP\nUSC00000002,2001-01-01,\n"]
)
def test_a_station_with_no_data_is_left_out_and_named(download, server, reply):
    server.weather["USC00000002"] = lambda first, last: reply
    done = download(["USC00000002", "USC00000001"])
    assert [path.name for path in done.files] == ["01234567.csv", "USC00000001.csv"]
    assert any("USC00000002" in note and "left out" in note for note in done.notes)


def test_a_negative_flow_is_saved_as_published(download, server):
    flows = server.flows["main"] = [100, -5, *range(101, 124)]
    done = download()
    assert pd.read_csv(done.files[0], comment="#")["flow (cfs)"].tolist() == flows
    assert any("negative on 1 of" in note for note in done.notes)


def test_a_file_that_a_study_would_refuse_is_kept_and_named(download, server):
    server.flows["main"] = range(-12, 13)
    done = download()
    assert all(path.is_file() for path in done.files) and "will not read it" in done.notes[0]


def test_two_discharge_series_are_kept_apart(download, server, tmp_path):
    server.flows = {"canal": range(1, 9), "main": range(100, 125)}
    done = download()
    assert flow_in_cfs(done.files[0]) == pytest.approx(list(range(100, 125)))
    assert flow_in_cfs(tmp_path / "out/other-series/canal.csv") == pytest.approx(list(range(1, 9)))
    assert any("holds main" in note and "canal" in note for note in done.notes)


def test_a_discharge_series_can_be_chosen(download, server):
    server.flows = {"canal": range(1, 9), "main": range(100, 125)}
    with pytest.raises(hk.HydrokeError, match="It has: main, canal"):
        download(time_series_id="weir")
    assert flow_in_cfs(download(time_series_id="canal").files[0]) == pytest.approx(list(range(1, 9)))


MORNING, EVENING, UNKNOWN = ",,7,0700", ",,7,1800", ",,7,"
GAP = float("nan")


@pytest.mark.parametrize(
    ("attributes", "rain"),
    [
        ([MORNING] * 6, [1, 2, 4, 8, 16]),
        ([EVENING] * 6, [0, 1, 2, 4, 8]),
        ([",,W,2400"] * 6, [0, 1, 2, 4, 8]),
        ([UNKNOWN, ",,7,9999", ",,N"] * 2, [0, 1, 2, 4, 8]),
        ([MORNING, MORNING, UNKNOWN, MORNING, MORNING, MORNING], [1, 2, 4, 8, 16]),
        ([EVENING] * 3 + [MORNING] * 3, [0, 1, 2 + 4, 8, 16]),
        ([MORNING] * 3 + [EVENING] * 3, [1, 2, GAP, 4, 8]),
        ([EVENING] * 3 + [",X,7,0700", MORNING, MORNING], [0, 1, GAP, 8, 16]),
    ],
)
def test_rain_read_in_the_morning_belongs_to_the_day_before(download, server, attributes, rain):
    server.weather["USC00000001"] = observer([0, 1, 2, 4, 8, 16], attributes)
    done = download(period="2001-01-01:2001-01-05")
    table = hk.read_basin(done.files[1]).table
    assert table.index[0] == pd.Timestamp("2001-01-01")
    assert table["rain"].tolist() == pytest.approx(rain, nan_ok=True)
    assert any("moved to the day before" in note for note in done.notes) == (MORNING in attributes)
    assert any("no hour" in note for note in done.notes) == (attributes[0] == UNKNOWN)


@pytest.mark.parametrize(("align", "highest", "rain"), [(True, 12, 1), (False, 11, 0)])
def test_the_highest_temperature_moves_with_the_rain_unless_asked(download, server, align, highest, rain):
    server.weather["USC00000001"] = observer([0, 1, 2, 4, 8, 16], [MORNING] * 6)
    first_day = hk.read_basin(download(align_days=align).files[1]).table.iloc[0]
    assert (first_day["temperature"], first_day["rain"]) == (highest / 2, rain)


def test_an_empty_folder_is_filled_where_renaming_onto_it_is_not_allowed(download, tmp_path, monkeypatch):
    rename = Path.rename

    def as_on_windows(source, target):
        if Path(target).exists():
            raise FileExistsError(target)
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", as_on_windows)
    (tmp_path / "out").mkdir()
    assert sorted(download().files) == sorted((tmp_path / "out").iterdir())


@pytest.mark.parametrize("failures", [1, 1000])
def test_a_download_outlives_a_refused_rename(download, tmp_path, monkeypatch, failures):
    refuse_renames(monkeypatch, failures)
    if failures == 1:
        assert all(path.is_file() for path in download().files)
    else:
        with pytest.raises(hk.HydrokeError, match="finished result is in .*out-kept"):
            download()
    (folder,) = tmp_path.iterdir()
    assert len(hk.read_basin(*folder.glob("*.csv")).table) > 20


@pytest.mark.parametrize(
    ("platform", "folder", "typed"),
    [
        ("win32", "my river", '"my river/01234567.csv"'),
        ("win32", "R&D$", '"R&D$/01234567.csv"'),
        ("linux", "$river", "'$river/01234567.csv'"),
        ("linux", "river", "river/01234567.csv"),
    ],
)
def test_the_next_command_can_be_pasted_into_the_shell(fetch, monkeypatch, platform, folder, typed):
    monkeypatch.setattr("hydroke_torch.cli.terminal.sys", SimpleNamespace(platform=platform))
    assert fetch("--out", folder)[1].splitlines()[-1] == f"Next: hydroke study {typed}"


def test_ids_are_checked(fetch):
    assert "leading zero" in fetch(gauge="1234567")[2]
    assert "knows no gauge" in fetch(gauge="07654321")[2]
    assert "11 characters" in fetch("--station", "../x&y=1")[2]
