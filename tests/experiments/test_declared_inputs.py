import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hydroke_torch as hk
from hydroke_torch.errors import NotTestable
from hydroke_torch.experiments.declared_inputs import declare, recover_transform
from hydroke_torch.experiments.scenario import Change, Flows, Scenario
from hydroke_torch.experiments.table_simulator import TableSimulator


@given(st.sampled_from([np.sqrt, np.log1p, lambda x: 3 - 2 * x]), st.integers(0, 99))
def test_a_scale_is_recovered_from_its_own_variable_alone(change, seed):
    values, others = (pd.Series(x) for x in np.random.default_rng(seed).lognormal(size=(2, 3000)))
    scale, points = recover_transform(values, change(values).astype("float32")), np.linspace(0.2, 5, 20)
    np.testing.assert_allclose(scale.to_input(points), change(points), atol=1e-3)
    np.testing.assert_allclose(scale.to_value(change(points)), points, atol=1e-2)
    assert recover_transform(values, change(values + 0.1 * others)) is None


def test_real_weather_and_the_calendar_are_accepted_and_rain_under_another_name_is_not(data):
    forcing = data / "formats/camels_us/03439000_lump_nldas_forcing_leap.txt"
    record = hk.read_basin(forcing).table.assign(flow=1.0)
    extra = pd.read_csv(forcing, sep=r"\s+", skiprows=3).set_axis(record.index)[
        ["SRAD(W/m2)", "Vp(Pa)", "Dayl(s)"]
    ]
    extra["sine"] = np.sin(extra.index.day_of_year / 58.1)
    kinds = dict.fromkeys(extra, ("weather", 0)) | {"sine": ("calendar", 0)}
    assert len(declare(extra, kinds, record).inputs) == 4
    with pytest.raises(hk.HydrokeError, match="'rain', 0"):
        declare(record[["rain"]].add_prefix("my "), {"my rain": ("weather", 0)}, record)


@pytest.fixture
def other_weather(fulda):
    """The record, and a second product of its rain, which cuts the day at another hour."""
    record, random = fulda.table[["rain", "temperature", "flow"]], np.random.default_rng(0)
    radar = (
        (record["rain"] + 2 * record["rain"].shift(fill_value=0)) / 3 * random.lognormal(0, 0.2, len(record))
    )
    return record, radar


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (Change(added=20.0), lambda own: own + 20),
        (Change(factor=1.1), lambda own: 1.1 * own),
        (Change(factor=0.0), lambda own: 0 * own),
    ],
)
def test_each_rain_product_gets_the_whole_storm_and_a_factor_on_its_own_rain(other_weather, change, expected):
    record, radar = other_weather
    table = pd.DataFrame({"rain": (record["rain"] - 2) / 4, "radar": radar})
    declared = declare(table, {"radar": ("rain_mm", 0)}, record)
    simulator = TableSimulator(declared, lambda days, *_: Flows(4 * days[..., 0] + 2 + 100 * days[..., 1]), 0)
    flow = simulator.run(Scenario(table.index[[99]], 60, {"rain": change})).flow[0]
    np.testing.assert_allclose(flow, (expected(record["rain"]) + 100 * expected(radar))[100:160], atol=1e-6)
    assert "rain" in simulator.abilities.in_units


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rain: rain / 25.4, "its mean is"),
        (lambda rain: (rain - rain.mean()) / rain.std(), "its mean is"),
        (lambda rain: rain - 0.5, "falls to -0.5"),
        (lambda rain: rain.rolling(5).mean(), "running mean"),
    ],
)
def test_rain_that_is_wrongly_said_to_be_in_mm_is_not_experimented_on(other_weather, change, cause):
    record, radar = other_weather
    with pytest.raises(NotTestable, match=cause):
        declare(change(radar).to_frame("radar"), {"radar": ("rain_mm", 0)}, record)


def test_the_day_s_highest_temperature_can_be_warmed_if_it_is_in_celsius(other_weather):
    record, _ = other_weather
    highest = (record["temperature"] + np.random.default_rng(0).uniform(1, 7, len(record))).to_frame("tmax")
    simulator = TableSimulator(
        declare(highest, {"tmax": ("temperature_c", 0)}, record), lambda days, *_: Flows(days[..., 0]), 0
    )
    warmed = simulator.run(Scenario(record.index[[9]], 30, {"temperature": Change(added=2.0)})).flow[0]
    np.testing.assert_allclose(warmed, highest["tmax"][10:40] + 2)
    with pytest.raises(NotTestable, match="its mean is"):
        declare(highest * 1.8 + 32, {"tmax": ("temperature_c", 0)}, record)
