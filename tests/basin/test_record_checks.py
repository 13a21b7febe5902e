"""Whether a table is a river's record: the same answer for a file, a DataFrame and `Basin(...)`."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import case

import hydroke_torch as hk
from hydroke_torch.report.record_plot import record_figure, save_record_plot

UNITS = {"flow_unit": "mm/day", "rain_unit": "mm"}
ROUTES = {
    "Basin": lambda table, **options: hk.Basin(table, **options),
    "frame": lambda table, **options: hk.read_basin(table, **UNITS, **options),
    "file": lambda table, **options: hk.read_basin(io.StringIO(table.to_csv()), **UNITS, **options),
}
LATER = slice("1984-03-01", None)


@pytest.fixture(params=ROUTES)
def make(request):
    return ROUTES[request.param]


@pytest.fixture
def table(fulda):
    pet = (fulda.table["temperature"] / 5).clip(lower=0)
    return fulda.table.assign(pet=pet)[["rain", "temperature", "pet", "flow"]]


def changed(table, column, days, change):
    table = table.copy()
    rows = table.index[days] if isinstance(days, slice) and days.step else days
    table.loc[rows, column] = change(table.loc[rows, column]) if callable(change) else change
    return table


def blank_dry_days(rain):
    return rain.where((rain > 0) | (rain.index == rain.idxmin()))


WRONG = {
    "PET in tenths": ("pet-total", "pet", slice(None), lambda pet: 8 * pet),
    "PET in inches": ("pet-total", "pet", slice(None), lambda pet: pet / 25.4),
    "PET negative": ("pet-total", "pet", slice(None), lambda pet: -pet / 1000),
    "a temperature as PET": ("impossible", "pet", slice(None), lambda pet: 5 * pet - 4),
    "rain of 20 m": ("rain-total", "rain", slice(None), lambda rain: 25 * rain),
    "rain in tenths": ("runoff", "rain", slice(None), lambda rain: 10 * rain),
    "flow in another unit": ("runoff", "flow", slice(None), lambda flow: 35 * flow),
    "dry days blank": ("dry-days", "rain", slice(None), blank_dry_days),
    "dry days blank later": ("dry-days", "rain", LATER, blank_dry_days),
    "dead gauge": ("stuck", "rain", slice("1984-01", "1984-10"), 0.0),
    "stuck rain": ("stuck", "rain", slice("1984-01", "1984-01"), 2.5),
    "stuck thermometer": ("stuck", "temperature", slice("1984-01", "1984-03"), 7.5),
    "rain turns to inches": ("steps", "rain", LATER, lambda rain: rain / 25.4),
    "rain trebles": ("steps", "rain", LATER, lambda rain: 4 * rain),
    "rain in metres": ("rain-total", "rain", slice(None), lambda rain: rain / 1000),
    "rain in inches": ("rain-total", "rain", slice(None), lambda rain: rain / 25.4),
    "flow in L/s that was m3/s": ("runoff", "flow", slice(None), lambda flow: flow / 1000),
    "flow in cfs that was m3/s": ("runoff", "flow", slice(None), lambda flow: flow / 35.3),
    "rain steps 2.2-fold": ("steps", "rain", LATER, lambda rain: 2.2 * rain),
    "flow turns to another unit": ("steps", "flow", LATER, lambda flow: flow / 35.3),
    "PET too high for the cold": ("pet-total", "pet", slice(None), lambda pet: 5 * pet),
    "PET turns to cm": ("steps", "pet", LATER, lambda pet: pet / 10),
    "much negative flow": ("negative-flow", "flow", slice(None, None, 19), -0.5),
    "much impossible heat": ("impossible", "temperature", slice(None, None, 900), 172.0),
}


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_record_is_refused_with_a_way_to_accept_it(make, table, fault):
    check, *change = WRONG[fault]
    with pytest.raises(hk.HydrokeError, match=f"--accept {check}"):
        make(changed(table, *change))


def test_a_waiver_is_for_one_check_and_is_noted(make, table):
    spring_fed = changed(table, "flow", slice(None), lambda flow: 8 * flow)
    assert "'runoff' is waived" in " ".join(make(spring_fed, accept="runoff").notes)
    with pytest.raises(hk.HydrokeError, match="Far more water"):
        make(spring_fed, accept=["stuck"])
    with pytest.raises(hk.HydrokeError, match="Unknown check 'runof'"):
        make(table, accept="runof")


@pytest.mark.parametrize(
    ("column", "every", "value"),
    [
        ("flow", 365, 99999),
        ("flow", 365, 999.9),
        ("flow", 3, -999),
        ("flow", 21, -0.5),
        ("rain", 365, 99.9),
        ("rain", 365, 999),
        ("temperature", 365, -99.9),
        ("temperature", 4000, 172),
    ],
)
def test_codes_and_a_few_impossible_values_become_gaps(make, table, column, every, value):
    days = slice(5, None, every)
    basin = make(changed(table, column, days, value))
    np.testing.assert_allclose(basin.table, changed(table, column, days, np.nan))
    assert "1979-01-06" in " ".join(basin.notes)
    again = replace(basin, table=basin.table)
    assert (again.fingerprint(), again.notes) == (basin.fingerprint(), basin.notes)


def test_nines_among_their_neighbours_are_values(table):
    cfs = changed(400 * table[["flow"]], "flow", slice("1984-01", "1984-02"), 999.0)
    assert hk.read_basin(cfs, flow_unit="cfs", area_km2=1000).table["flow"].notna().all()
    tenths = changed((10 * table[["temperature"]]).round(), "temperature", "1984-01-05", -99.0)
    assert hk.read_basin(tenths, temperature_unit="0.1C").table["temperature"].notna().all()
    flood = changed(table, "flow", "1984-01-05", 99.9)
    assert hk.Basin(flood).table["flow"].isna().sum() == 1
    assert hk.Basin(flood, accept="codes").table["flow"].max() == 99.9


@pytest.mark.parametrize("release", [10.0**power for power in range(1, 9)])
def test_round_numbers_are_not_nines(release):
    flow = pd.Series([release / 50] * 40 + [release] * 40, pd.date_range("2001", periods=80), name="flow")
    assert hk.read_basin(flow, flow_unit="m3/day", area_km2=1000).table["flow"].notna().all()


def test_one_impossible_tmax_does_not_hide_in_the_midpoint(table):
    extremes = pd.DataFrame({"tmax": table["temperature"] + 4, "tmin": table["temperature"] - 4})
    basin = hk.read_basin(changed(extremes, "tmax", "1984-01-05", 100.0))
    assert basin.table["temperature"].isna().sum() == 1
    assert [dropped.reason for dropped in basin.dropped] == ["impossible temperature"]


RIVERS = {
    "desert": lambda t: t.assign(rain=t.rain.where(t.rain > 25, 0), flow=0.0, pet=t.pet + 6),
    "years without rain": lambda t: t.assign(rain=t.rain.where(t.rain > 38, 0) / 10, flow=0.0),
    "rainforest": lambda t: t.assign(rain=12 * t.rain, flow=26 * t.flow, temperature=26 + t.temperature / 20),
    "glacier": lambda t: t.assign(flow=4.5 * t.flow, temperature=t.temperature - 16, pet=t.pet / 20),
    "ephemeral": lambda t: t.assign(flow=(t.flow - 2).clip(lower=0)),
    "dry season": lambda t: t.assign(rain=4 * t.rain.where(t.index.month <= 3, 0)),
    "constant flow": lambda t: t.assign(flow=0.99),
    "dam": lambda t: t.assign(flow=np.where(t.index.year < 1984, 1.0, 0.2)),
    "monthly PET": lambda t: t.assign(pet=t.pet.groupby(t.index.month).transform("mean")),
}


@pytest.mark.parametrize("river", RIVERS)
def test_real_rivers_pass_untouched(make, table, river):
    record = RIVERS[river](table)
    np.testing.assert_allclose(make(record).table, record)


def test_every_mopex_basin_passes_untouched(data):
    for path in sorted(data.glob("mopex/*.dly")):
        basin = hk.read_basin(path)
        assert basin.table.shape == (11323, 4) and basin.table.notna().all(axis=None), path.name


@pytest.mark.parametrize("afterwards", [np.nan, 0.0], ids=["closed", "blocked"])
def test_a_gauge_that_stops_leaves_no_step(table, afterwards):
    gauges = pd.DataFrame({"rain1": 1.4 * table["rain"], "rain2": 0.6 * table["rain"]})
    basin = hk.read_basin(changed(gauges, "rain1", LATER, afterwards))
    np.testing.assert_allclose(basin.table["rain"], table["rain"])
    assert "scaled by their ratios" in " ".join(basin.notes)


def test_a_thermometer_that_closes_leaves_no_step(table):
    valley, ridge = table[["temperature"]] + 3, table[["temperature"]][:2000] - 3
    np.testing.assert_allclose(hk.read_basin(valley, ridge).table, table[["temperature"]], atol=1e-9)


def test_gauges_must_agree(table):
    rain = table["rain"]
    for other in (rain / 4, rain.to_numpy()[::-1]):
        with pytest.raises(hk.HydrokeError, match="--accept gauges"):
            hk.read_basin(pd.DataFrame({"rain1": rain, "rain2": other}))
    with pytest.raises(hk.HydrokeError, match="make a step"):
        hk.read_basin(rain[:1800], 0.5 * rain[1800:])
    assert "mean of 2" in " ".join(hk.read_basin(rain, rain.shift(1)).notes)


def test_remarks_follow_the_table(table):
    wet = hk.Basin(table.assign(flow=1.2 * table["rain"]))
    assert "runoff ratio is 1.20" in wet.notes[0] and replace(wet, table=table).notes == ()


def test_parts_and_saved_records_are_not_checked_again(table):
    wrong = table.assign(flow=50 * table["flow"])
    basin = hk.Basin.unchecked(wrong, "old", None, None, "mm/day", (), ())
    assert basin.keeping(table.index.year < 1984).table["flow"].max() == wrong["flow"][:"1983"].max()


def test_the_plot_shows_gaps_and_dropped_days(table, tmp_path):
    record = changed(changed(table, "rain", slice("1984-01", "1984-02"), np.nan), "flow", "1985-01-05", -0.5)
    basin = ROUTES["file"](record)
    legends = [axes.get_legend_handles_labels()[1] for axes in record_figure(basin).axes]
    assert legends == [["Missing: 60 days"], [], [], ["Missing: 1 day", "Dropped as negative: 1 day"]]
    assert save_record_plot(basin, tmp_path / "record.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(hk.HydrokeError, match=r"\.png"):
        save_record_plot(basin, tmp_path / "record.csv")


@pytest.mark.parametrize(
    ("column", "code"), [("rain", 888), ("rain", 255), ("flow", 888), ("temperature", -73.3), ("pet", -1)]
)
def test_a_repeated_outlier_is_a_code_whatever_its_digits(make, table, column, code):
    days = slice(5, None, 365)
    coded = changed(table, column, days, code)
    np.testing.assert_allclose(make(coded).table, changed(table, column, days, np.nan))
    assert make(coded, accept="codes").table[column].notna().all()


def test_nines_in_an_extra_input_are_gaps(table):
    snow = changed(table.assign(snow=table["rain"]), "snow", slice(5, None, 365), 99999)
    assert hk.Basin(snow).table["snow"].max() == table["rain"].max()


def test_fahrenheit_in_a_cold_basin_is_not_taken_for_celsius(make, table):
    with pytest.raises(hk.HydrokeError, match="--temperature-unit F"):
        make(table.assign(temperature=1.8 * (table["temperature"] - 11) + 32))


def test_rain_and_pet_swapped(make, table):
    with pytest.raises(hk.HydrokeError, match="swapped"):
        make(table.assign(pet=table["rain"].clip(upper=45), rain=table["pet"]))


def test_pet_may_be_a_mean_for_each_half_year_or_year(make, table):
    summer = table.index.month.isin(range(4, 10))
    for periods in (summer, table.index.year):
        make(table.assign(pet=table["pet"].groupby(periods).transform("mean")))


def test_percentiles_of_rain_are_no_gauges(table):
    rain, share = table["rain"], np.random.default_rng(0).uniform(0.3, 0.9, len(table))
    with pytest.raises(hk.HydrokeError, match="never the wetter"):
        hk.read_basin(pd.DataFrame({"rain_10": share * rain, "rain_90": rain}))


@pytest.mark.parametrize(("column", "scale", "shift"), [("temperature", 1, 8), ("pet", 2, 0)])
def test_unlike_weather_gauges_are_not_spliced(table, column, scale, shift):
    with pytest.raises(hk.HydrokeError, match="would make a step"):
        hk.read_basin(table[[column]][:"1983"] * scale + shift, table[[column]]["1984":])


def test_dry_days_left_blank_are_not_taken_for_gaps(fulda):
    rain = fulda.table["rain"]
    for typed in (rain.where(rain > 0), rain[rain > 0]):
        with pytest.raises(hk.HydrokeError, match="never 0.*write 0"):
            hk.read_basin(typed.to_frame("rain (mm)"))


def test_rain_and_flow_that_are_swapped_pass_in_no_basin(data):
    for path in sorted(data.glob("mopex/*.dly")):
        table = hk.read_basin(path).table.rename(columns={"rain": "flow", "flow": "rain"})
        with pytest.raises(hk.HydrokeError, match="--accept (swapped|rain-total|stuck)"):
            hk.Basin(table, accept="runoff")


@pytest.mark.parametrize(
    ("column", "factor", "first", "last", "words"),
    [
        ("flow", 1 / 35.3, "1970-06", "1975-05", "From about 1970 to about 1975 the flow"),
        ("flow", 0, "1974-06", "1989", "From about 1974 the flow steps from .* to 0 mm"),
        ("rain", 2.54, "1970-06", "1978-05", "From about 1970 to about 1978 the rain"),
        ("pet", 2.54, "1975", "1989", "pet steps"),
    ],
)
def test_a_wrong_unit_is_found_in_any_spell_of_years(data, column, factor, first, last, words):
    table = hk.read_basin(data / "mopex" / "03281500.dly").table
    table.loc[first:last, column] *= factor
    with pytest.raises(hk.HydrokeError, match=f"{words}.*--accept steps"):
        hk.Basin(table, accept="runoff")


def test_a_change_of_climate_is_no_step(fulda):
    wetter = np.where(fulda.table.index.year < 1984, 1, 2)
    table = fulda.table.assign(rain=wetter * fulda.table["rain"], flow=wetter**1.8 * fulda.table["flow"])
    np.testing.assert_allclose(hk.Basin(table).table, table)


def test_the_seasons_must_suit_the_latitude(fulda):
    with pytest.raises(hk.HydrokeError, match="sign.*--accept latitude"):
        hk.Basin(fulda.table, latitude=-50.8)
    assert hk.Basin(fulda.table.shift(182, freq="D"), latitude=-50.8).notes == ()


def test_pet_must_suit_the_temperature_and_the_latitude():
    with pytest.raises(hk.HydrokeError, match="3,66. mm a year, far above.*temperature and latitude"):
        case("pet-far-too-high.csv", latitude=51)


@pytest.mark.parametrize(("name", "count"), [("mopex", 278), ("camels_gb", 489)])
def test_no_river_of_the_large_samples_is_turned_away(data, name, count):
    import xarray as xr

    sample = xr.load_dataset(data / "large" / f"{name}.nc")
    tables = sample[["rain", "pet", "temperature", "flow"]].to_dataarray().transpose("gauge_id", "date", ...)
    assert len(tables) == count
    for values, latitude in zip(tables.to_numpy().round(3), sample["latitude"].to_numpy(), strict=True):
        table = pd.DataFrame(values, sample.indexes["date"], tables.indexes["variable"])
        kept = hk.Basin(table, latitude=float(latitude)).table
        assert kept.count().sum() >= 0.999 * table.count().sum()


@pytest.mark.parametrize("code", [6666, 7777, 8888, 88888, 32767, 65535])
def test_a_rarer_code_that_stands_once_in_an_extra_input_becomes_a_gap(table, code):
    with_snow = changed(table.assign(snow=table["rain"]), "snow", "1980-03-01", code)
    snow = hk.Basin(with_snow, latitude=50.8).table["snow"]
    assert snow.isna().tolist() == (with_snow["snow"] == code).tolist() and snow.isna().sum() == 1
