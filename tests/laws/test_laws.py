"""Each law catches a model that is built to break it alone, and none catches a sound one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import QUICK, assert_same
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from torch import nn

import hydroke_torch as hk
from hydroke_torch.laws import climate_response, rules
from hydroke_torch.report import law_section

TEST = "1985:1987"


def reservoir(water, kept=0.8):
    return lfilter([1 - kept], [1, -kept], water)


def runoff(weather):
    """Half of the rain, less where the air is thirsty."""
    return 0.5 * weather["rain"].to_numpy() / (1 + weather["pet"].to_numpy() / 10)


def sound(weather):
    return reservoir(runoff(weather))


def sees_tomorrow(weather):
    return 0.9 * sound(weather) + 0.1 * np.r_[runoff(weather)[1:], 0]


def loses_water_to_middling_rain(weather):
    """Days of 20 mm or more take 15 mm out of a steady flow, so large storms still give more."""
    return reservoir(runoff(weather) - 15 * (weather["rain"].to_numpy() >= 20)) + 1


def makes_water(weather):
    """Of added rain alone, since a steady loss takes the gain back."""
    return (4 * sound(weather) - 2).clip(0)


def makes_water_from_nothing(weather):
    return sound(weather) + 5


def destroys_its_flow(weather):
    return 0.1 * sound(weather)


def ignores_heavy_rain(weather):
    return sound(weather.assign(rain=weather["rain"].clip(upper=10)))


def melts_without_snow(weather):
    """Only in a heat that the real summers seldom reach, so that no drought rises."""
    return sound(weather) * (
        1 + 0.5 * (weather["temperature"].rolling(3, min_periods=1).min().to_numpy() > 21)
    )


def saturates(weather):
    return sound(weather.assign(rain=weather["rain"].clip(upper=60)))


def rises_in_a_drought(weather):
    """A trickle starts once the last rain is forgotten."""
    return sound(weather) + 0.1 * (reservoir(weather["rain"], 0.9) < 0.01)


def gains_from_evaporation(weather):
    return reservoir(0.3 * weather["rain"].to_numpy() * (1 + weather["pet"].to_numpy() / 10))


def broken(laws, model="model"):
    own = laws.table[laws.table["model"] == model].set_index("law")["holds"]
    return list(own.index[own.eq(False).fillna(False)])


@pytest.fixture(scope="module")
def sound_laws(fulda):
    return hk.check_physics(sound, fulda, test=TEST)


def test_a_sound_model_breaks_no_law(sound_laws):
    assert sound_laws.table["holds"].tolist() == [True] * 8
    assert (sound_laws.table["broken"] == 0).all() and sound_laws.table["date"].isna().all()


@pytest.mark.parametrize(
    ("law", "model"),
    [
        ("causality", sees_tomorrow),
        ("monotonicity", loses_water_to_middling_rain),
        ("water_balance", makes_water),
        ("large_storms", saturates),
        ("large_storms", ignores_heavy_rain),
        ("water_budget", makes_water_from_nothing),
        ("water_budget", destroys_its_flow),
        ("warmth", melts_without_snow),
        ("recession", rises_in_a_drought),
        ("evaporation", gains_from_evaporation),
    ],
)
def test_a_model_that_breaks_one_law_is_caught_by_that_one(fulda, law, model):
    laws = hk.check_physics(model, fulda, test=TEST)
    assert broken(laws) == [law]
    assert 1985 <= laws.table.set_index("law").loc[law, "date"].year <= 1987


def test_the_figures_are_those_of_a_reservoir_worked_by_hand(fulda):
    laws = hk.check_physics(lambda weather: reservoir(1.2 * weather["rain"]), fulda, test=TEST)
    table, changes = laws.table.set_index("law"), laws.climate.query("model == 'model'")
    np.testing.assert_allclose(laws.storms["added_flow"], 1.2 * laws.storms["added_rain"])
    wettest = fulda.table["rain"].drop(fulda.table.loc["1985":"1987"].index).max()
    np.testing.assert_allclose(laws.storms["added_rain"].unique(), [20, wettest, 2 * wettest, 3 * wettest])
    assert table.loc["water_balance", ["broken", "typical"]].tolist() == pytest.approx([1, 1.2])
    assert changes["change"].dropna().tolist() == pytest.approx([10] * 3 + [-10] * 3)
    assert pd.isna(table.loc["evaporation", "holds"]) and "PET" in table.loc["evaporation", "reason"]
    drought = laws.recessions["flow"].to_numpy()
    np.testing.assert_allclose(drought[1:], 0.8 * drought[:-1])


def test_warming_moves_pet_whether_it_is_derived_or_the_record_s_own(fulda, sound_laws):
    own_pet = replace(fulda, table=fulda.table.assign(pet=hk.thornthwaite(fulda.table["temperature"], 50.8)))
    both = sound_laws, hk.check_physics(sound, own_pet, test=TEST)
    assert all("moved PET by +" in one.notes[0] for one in both)
    derived, own = (one.climate.query("model == 'model'")["change"].iloc[-3] for one in both)
    assert derived < -1 and own == pytest.approx(derived, rel=0.25)


def test_the_record_s_response_is_the_power_that_made_it():
    days = pd.date_range("1970-01-01", "1989-12-31")
    wetness = pd.Series(np.random.default_rng(0).uniform(1, 3, 20)[days.year - 1970], days)
    flow = wetness**2 * np.where(days.month == 12, 0.1, 1)
    rows = pd.DataFrame(climate_response.record_rows(wetness, flow), columns=climate_response.COLUMNS)
    assert rows.query("flow == 'mean'")["change"].tolist() == pytest.approx([21, -19], abs=0.01)


@given(st.lists(st.floats(0, 50), min_size=20, max_size=20), st.floats(0.011, 5), st.integers(7, 19))
def test_only_a_rise_after_the_first_week_breaks_the_recession(flows, rise, day):
    falling = np.sort(flows)[::-1].copy()
    early, late = falling.copy(), falling.copy()
    early[3], late[day] = early[2] + rise, late[day - 1] + rise
    assert rules.recession(pd.DataFrame([falling, early, late]), 1.0).broken.tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda weather: sound(weather) * np.random.default_rng().uniform(0.9, 1.1), "another flow"),
        (lambda weather: 34.4 * sound(weather), "not in mm/day"),
        (lambda weather: sound(weather)[30:], "one flow in mm/day for each"),
        (lambda weather: sound(weather) * np.nan, "no finite flow"),
        (nn.Linear(3, 1), "Wrap a network"),
    ],
)
def test_a_function_that_cannot_be_judged_is_refused(fulda, model, cause):
    with pytest.raises(hk.HydrokeError, match=cause):
        hk.check_physics(model, fulda, test=TEST)


@pytest.mark.parametrize("check", [hk.check_physics, hk.check_stores])
@pytest.mark.parametrize(
    ("per_mm", "area_km2", "unit"),
    [
        (1 / 25.4, 2976, "in/day"),
        (1 / 25.4, None, "in/day"),
        (1 / 1000, None, "m/day"),
        (500 / 86.4, 500, "m3/s"),
        (500 / 86.4, None, "m3/s"),
        (20 / 86.4, 20, "m3/s"),
        (8 / 86.4 / 0.3048**3, 8, "cfs"),
        (0.5 / 0.0864, 0.5, "L/s"),
    ],
)
def test_a_function_in_another_unit_is_refused(fulda, check, per_mm, area_km2, unit):
    river = replace(fulda, area_km2=area_km2, flow_unit="mm/day")
    with pytest.raises(hk.HydrokeError, match=f"would suit .*{unit}"):
        check(lambda weather: per_mm * sound(weather), river, test=TEST)


def test_a_function_whose_unit_is_stated_is_judged_in_it(fulda, sound_laws):
    def in_cumecs(weather):
        return sound(weather) * fulda.area_km2 / 86.4

    laws = hk.check_physics(in_cumecs, fulda, test=TEST, flow_unit="m³/s")
    np.testing.assert_allclose(laws.storms["added_flow"], sound_laws.storms["added_flow"])
    tiny = hk.check_physics(lambda weather: sound(weather) / 25.4, fulda, test=TEST, flow_unit="mm/day")
    assert broken(tiny) == ["water_budget"]


def surplus(weather):
    return reservoir((weather["rain"] - weather["pet"]).clip(lower=0))


@pytest.mark.parametrize(("gauge", "area_km2"), [("07186000", 3015), ("08172000", 2170)])
def test_in_a_dry_basin_lost_flow_breaks_the_budget_and_is_not_taken_for_inches(data, gauge, area_km2):
    river = hk.read_basin(data / "mopex" / f"{gauge}.dly", area_km2=area_km2)
    runoff_ratio = river.table["flow"].sum() / river.table["rain"].sum()
    share = river.table["flow"].sum() / surplus(river.table).sum()
    assert runoff_ratio < 0.3 and share < 0.5  # so the surplus itself is a poor model

    def budget_holds(model):
        return hk.check_physics(model, river, test="1977:1979").table.set_index("law")["holds"][
            "water_budget"
        ]

    assert budget_holds(surplus) and not budget_holds(lambda weather: 0.05 * surplus(weather))
    with pytest.raises(hk.HydrokeError, match="in/day"):
        budget_holds(lambda weather: surplus(weather) / 25.4)


def test_a_result_is_saved_with_its_report_and_loads_whole(sound_laws, tmp_path):
    page = (sound_laws.save(tmp_path / "laws") / "report.html").read_text(encoding="utf-8")
    assert "Your model breaks none of the 8." in page and "Added flow against added rain" in page
    assert_same(hk.load_study(tmp_path / "laws"), sound_laws)


@pytest.fixture(scope="module")
def study(fulda):
    return hk.run_study(fulda, **QUICK | {"laws": True, "controls": 0})


def test_a_study_holds_its_networks_and_awbm_side_by_side(study):
    table = study.laws.table.set_index(["model", "law"])
    assert table.loc["awbm", "holds"].tolist() == [True] * 8
    assert table.loc["network", "holds"].isna().tolist() == [False] * 6 + [True] * 2
    assert table.loc[("network", "evaporation"), "reason"] == "it has no input of PET"
    assert table.loc[("network", "causality"), ["holds", "seeds"]].tolist() == [True, 2]
    assert_same(hk.check_physics(study), study.laws)


def test_a_network_on_its_own_forecasts_scores_below_itself_a_day_ahead(study):
    network = study.laws.models.set_index("model").loc["network"]
    ahead = study.metrics.query("model == 'network' and period == 'test'")["nse"].item()
    assert network["on_own_forecasts"] and network["best_nse"] < ahead - 0.1


class Bounded(nn.Module):
    """Flow from the rain of today and yesterday, of which it cannot give more than 2 + 3 + 1 mm."""

    def __init__(self):
        super().__init__()
        self.hidden, self.units, self.out = nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 1)
        self.hidden.weight.data, self.hidden.bias.data = torch.diag(torch.tensor([0.4, -0.3])), torch.zeros(2)
        self.out.weight.data, self.out.bias.data = torch.tensor([[2.0, -3.0]]), torch.ones(1)

    def forward(self, inputs):
        return self.out(self.units(self.hidden(inputs)))


def test_examine_checks_the_laws_in_the_river_s_units_once_it_knows_the_inputs(study):
    rain = study.series["rain"]
    inputs = pd.DataFrame({"a": rain, "b": rain.shift()}).dropna() / 10
    given = {"observed": study.series["observed"], "layer": "units", "controls": 0}
    given |= {"train": str(study.train), "test": str(study.test)}
    told = hk.examine(Bounded(), inputs, study, declare={"a": ("rain", 0), "b": ("rain", 1)}, **given).laws

    storm = told.storms.query("model == 'network'").iloc[0]
    usual, wetter = rain[storm["date"]] / 10, (rain[storm["date"]] + 20) / 10
    expected = sum(
        size * (np.tanh(gain * wetter) - np.tanh(gain * usual)) for size, gain in ((2, 0.4), (3, 0.3))
    )
    assert storm["added_flow"] == pytest.approx(expected, rel=1e-4)
    assert told.models["highest_possible"].iloc[0] == pytest.approx(6)

    untold = hk.examine(Bounded(), inputs, study, **given).laws.table.query("model == 'network'")
    assert untold["holds"].isna().all() and untold["reason"].str.contains("declare").all()


def laws_of_a_sum(study, inputs, weights, declare):
    network = nn.Sequential(nn.Identity(), nn.Linear(len(weights), 1)).double()
    network[1].weight.data, network[1].bias.data = torch.tensor([weights]).double(), torch.ones(1).double()
    given = {"observed": study.series["observed"], "layer": "0", "controls": 0, "declare": declare}
    periods = {"train": str(study.train), "test": str(study.test)}
    return hk.examine(network, pd.DataFrame(inputs), study, **given, **periods).laws


def test_a_capped_input_and_a_wet_day_flag_stay_so_in_a_storm_and_in_another_climate(study):
    rain = study.series["rain"]

    def flow(rain):
        return 0.2 * rain.clip(upper=10) + 0.1 * (rain > 0) + 1

    inputs = {"capped": rain.clip(upper=10), "wet": (rain > 0) * 1.0}
    laws = laws_of_a_sum(study, inputs, [0.2, 0.1], dict.fromkeys(inputs, "rain"))
    storms, tested = laws.storms.query("model == 'network'"), rain[study.test.covers(rain.index)]
    np.testing.assert_allclose(
        storms["added_flow"], (flow(rain + 20) - flow(rain))[storms["date"]], atol=1e-6
    )
    drier = laws.climate.query("model == 'network' and flow == 'mean'")["change"].iloc[1]
    assert drier == pytest.approx(100 * (flow(0.9 * tested).mean() / flow(tested).mean() - 1), abs=0.05)
    assert pd.isna(laws.table.set_index(["model", "law"])["holds"]["network", "large_storms"])


@pytest.mark.parametrize("derived", ["rain - et", "rain * (temperature < 0)"])
def test_no_law_is_tested_beside_other_weather_that_carries_the_rain(study, derived):
    weather = study.basin.table.assign(et=study.series["et"])
    inputs = {"rain": weather["rain"], "other": weather.eval(derived)}
    table = laws_of_a_sum(study, inputs, [0.05, 0.05], {"other": "weather"}).table.query("model == 'network'")
    assert table["holds"].isna().all() and table["reason"].str.contains("Declare it as rain").all()


def test_a_breach_is_told_in_its_own_terms_beside_the_skill_and_the_gravest_leads(fulda):
    def model(weather):
        return 0.8 * rises_in_a_drought(weather) + 5

    laws = hk.check_physics(model, fulda, test=TEST)
    tested = fulda.table.loc["1985":"1987"]
    flow = model(fulda.table.assign(pet=hk.thornthwaite(fulda.table["temperature"], fulda.latitude)))[
        2192:3287
    ]
    (sentences,) = law_section.opening(laws)
    assert (
        f"breach, the flow of the test years is {flow.sum() / tested['rain'].sum():.0%} of their rain (water budget)"
        in sentences
    )
    assert sentences.endswith("of its mean (recession).")
    scores = hk.skill(observed=tested["flow"], simulated=flow)
    nse, bias = law_section.grid(laws).iloc[-1, 1].split(", ")
    assert float(nse) == pytest.approx(scores["nse"], abs=0.02)
    assert float(bias.removesuffix("%")) == pytest.approx(scores["bias"], abs=0.5)


@pytest.mark.parametrize("factor", [0.1, 3.0])
def test_the_budget_allows_what_the_record_itself_does(fulda, factor):
    river = replace(
        fulda, table=fulda.table.assign(flow=factor * 0.43 * reservoir(fulda.table["rain"])), accept="runoff"
    )
    table = hk.check_physics(lambda weather: factor * sound(weather), river, test=TEST).table
    assert table.set_index("law")["holds"]["water_budget"]


class Centred(nn.Module):
    """The mean of its first input over the days around each one."""

    def __init__(self, days):
        super().__init__()
        self.units = nn.Conv1d(1, 1, days, padding="same", bias=False)
        nn.init.constant_(self.units.weight, 0.4 / days)

    def forward(self, inputs):
        return self.units(inputs[..., :1].mT).mT


@pytest.mark.parametrize(
    ("days", "lags"), [(127, [("rain", 0)]), (3, [("rain", 0)]), (9, [("rain", 0), ("flow", 1)])]
)
def test_a_network_that_sees_the_future_breaks_causality_and_learns_nothing(study, days, lags):
    given = {"observed": study.series["observed"], "layer": "units", "controls": 0, "least_nse": None}
    inputs = hk.lagged_inputs(study.basin.table, lags)
    found = hk.examine(Centred(days), inputs, study, train=study.train, test=study.test, **given)
    assert broken(found.laws, "network") == ["causality"]
    assert found.laws.table["reason"][1] == "it sees the future" and found.verdicts["effect"].isna().all()


def test_an_input_of_tomorrow_s_rain_breaks_causality_without_an_experiment(study):
    laws = laws_of_a_sum(study, {"rain": study.series["rain"].shift(-1).dropna()}, [0.05], {})
    assert broken(laws, "network") == ["causality"] and "not yet known" in law_section.opening(laws)[0]
