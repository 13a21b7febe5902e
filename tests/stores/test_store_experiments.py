"""The store experiments on models whose behaviour is known, and a small seeded part of scripts/measure_stores.py."""

from dataclasses import replace

import known_rivers
import measure_stores
import numpy as np
import pandas as pd
import pytest
from conftest import QUICK, assert_same, edited
from hypothesis import given, settings
from hypothesis import strategies as st
from known_rivers import River, as_model
from scipy.signal import lfilter

import hydroke_torch as hk
from hydroke_torch.report import store_section

PERIODS = {"train": "1979:1984", "test": "1985:1988"}


@pytest.fixture(scope="module")
def weather(fulda):
    table = fulda.table[["rain", "temperature"]]
    return table.assign(pet=hk.thornthwaite(table["temperature"], fulda.latitude))


@pytest.fixture(scope="module")
def ungauged(fulda, weather):
    return replace(fulda, table=weather)


def stores_of(model, basin, **options):
    return hk.check_stores(model, basin, test=PERIODS["test"], **options).table.set_index("store")


def reservoir(water, kept):
    return lfilter([1 - kept], [1, -kept], water)


def two_reservoirs(weather):
    return 0.3 * reservoir(weather["rain"], 0.5) + 0.2 * reservoir(weather["rain"], 0.97)


@settings(max_examples=5)
@given(st.floats(0.1, 1), st.floats(0.6, 0.99))
def test_a_linear_reservoir_gives_the_effects_of_its_equation(ungauged, share, kept):
    found = stores_of(lambda weather: share * reservoir(weather["rain"], kept), ungauged)

    def left_after(day):  # of a storm spread over days 1 to 5
        return share * np.mean(kept ** (day - np.arange(5)))

    effect, late = left_after(20) - left_after(80), left_after(35) - left_after(80)
    assert found["effect"].tolist() == pytest.approx([effect, 0, 0], abs=1e-9)
    assert found["present"].tolist() == [effect >= 0.02 and late >= 0.15 * effect, False, False]


def test_the_storm_is_a_usual_year_s_wettest_five_days_outside_the_test_period(ungauged):
    wettest = ungauged.table["rain"][:"1984"].rolling(5).sum().resample("YE").max()
    wetter = edited(ungauged, "rain", slice("1985", None), lambda rain: 1.5 * rain)
    assert hk.check_stores(two_reservoirs, wetter, test=PERIODS["test"]).storm_mm == pytest.approx(
        wettest.median()
    )


def test_the_runs_get_no_rain_but_the_storm_and_only_real_days_of_weather(ungauged):
    seen = []

    def watched(weather):
        seen.append(weather)
        return two_reservoirs(weather)

    storm = hk.check_stores(watched, ungauged, test=PERIODS["test"]).storm_mm
    frozen, _, _, thawing = (table.tail(110) for table in seen[-4:])
    assert frozen["rain"].sum() == 0 and thawing["rain"].tolist() == pytest.approx(
        [storm / 5] * 5 + [0] * 105
    )
    assert frozen["temperature"].max() < -2 and thawing["temperature"][20:40].mean() > 4
    real = set(ungauged.table[["temperature", "pet"]].itertuples(index=False))
    assert set(pd.concat([frozen, thawing])[["temperature", "pet"]].itertuples(index=False)) <= real


@pytest.mark.parametrize("river", measure_stores.shuffled_rivers("1")[:10], ids=str)
def test_hand_written_rivers_show_the_stores_that_a_plain_loop_finds_and_no_other(ungauged, weather, river):
    found = measure_stores.truth_of(river, weather, PERIODS).join(
        stores_of(as_model(river.on(weather)), ungauged)
    )
    assert found["present"].notna().all()
    np.testing.assert_allclose(found["effect"], found["true_effect"], rtol=0.1, atol=0.005)
    assert not found["present"][found["truth"] == known_rivers.LACKS].any()
    assert found["present"][found["times_floor"] >= 1.5].all()


@pytest.mark.parametrize(
    ("parts", "learned"),
    [
        (("snowpack", "smooth_soil", "quick_and_slow"), {"baseflow": True, "soil_moisture": True}),
        (("melt_from_temperature", "smooth_soil", "one_quick_store"), {"baseflow": False, "snowpack": False}),
    ],
)
def test_an_lstm_learns_a_store_only_of_a_river_that_has_it(fulda, weather, parts, learned):
    river = replace(fulda, table=River("1", *parts).record(weather))
    # One seed's snow can be tested on some processors and not on others.
    study = hk.run_study(river, network="lstm", **QUICK | {"seeds": 3, "epochs": 200, "controls": 0})
    verdicts = study.verdicts.set_index("component").loc[list(learned)]
    assert verdicts["effect"].notna().all() and verdicts["verdict"].eq("learned").to_dict() == learned


def test_the_southern_hemisphere_has_its_winters_too(ungauged, weather):
    flow = as_model(River("1", "snowpack", "fixed_share", "one_quick_store").on(weather))
    southern = replace(ungauged, table=weather.shift(182, freq="D"), latitude=-50.0)
    found = hk.check_stores(flow, southern, test="1985-07-02:1989-07-01").table
    np.testing.assert_allclose(found["effect"], stores_of(flow, ungauged)["effect"], atol=0.01)


def test_a_model_that_does_not_fit_is_tested_only_on_request(fulda):
    def misfit(weather):
        return 0.2 * reservoir(weather["rain"], 0.97)

    found = stores_of(misfit, fulda)
    assert (
        found[["present", "effect"]].isna().all(axis=None) and "does not simulate" in found["reason"]["slow"]
    )
    assert stores_of(misfit, fulda, least_nse=None)["present"].tolist() == [True, False, False]
    with pytest.raises(hk.HydrokeError, match="least_nse"):
        stores_of(misfit, fulda, least_nse="0.5")


def test_a_model_whose_storm_yields_more_than_fell_is_not_tested(ungauged):
    found = stores_of(lambda weather: 3 * two_reservoirs(weather), ungauged)
    assert found["present"].isna().all() and found["reason"].str.contains("outside -5% to 105%").all()


def test_snow_is_not_tested_without_frost_or_without_temperature(ungauged):
    warm = edited(ungauged, "temperature", slice(None), lambda temperature: temperature + 12)
    for basin, cause in (
        (warm, "frosty"),
        (replace(ungauged, table=ungauged.table[["rain", "pet"]]), "temperature"),
    ):
        found = stores_of(two_reservoirs, basin)
        assert found["present"].isna().tolist() == [False, False, True] and cause in found["reason"]["snow"]


def test_one_test_year_gives_no_interval_and_so_no_answer(ungauged):
    found = hk.check_stores(two_reservoirs, ungauged, test="1988:1988").table
    assert found["present"].isna().all() and "one year" in found["reason"][0]


@pytest.mark.parametrize(("kept", "is_cut"), [(0.9, True), (0.99, False)])
def test_the_caption_says_that_the_peak_is_cut_off_only_if_it_is(ungauged, kept, is_cut):
    stores = hk.check_stores(lambda weather: reservoir(weather["rain"], kept), ungauged, test=PERIODS["test"])
    assert ("runs off the top" in store_section.response_plot(stores, "slow").reading) == is_cut


def test_a_result_is_saved_with_its_report_and_its_material_for_a_paper(ungauged, tmp_path):
    stores = hk.check_stores(two_reservoirs, ungauged, test=PERIODS["test"])
    page = (stores.save(tmp_path / "stores") / "report.html").read_text(encoding="utf-8")
    assert f"{stores.table['effect'][0] * stores.storm_mm:.1f} mm arrive 16 to 75 days after it ends" in page
    assert_same(hk.load_study(tmp_path / "stores"), stores)
    assert "all later rain removed" in (stores.save_for_paper(tmp_path / "paper") / "methods.txt").read_text(
        "utf-8"
    )
    assert "Slow store: present" in stores._repr_html_()


def test_snow_is_no_slow_store_where_temperature_has_a_long_gap_or_is_missing(ungauged, weather):
    snowy = as_model(River("1", "snowpack", "fixed_share", "one_quick_store").on(weather))
    gappy = edited(ungauged, "temperature", slice("1980-07-01", "1980-08-20"), lambda _: np.nan)
    assert stores_of(snowy, gappy)["present"].tolist() == [False, False, True]

    def snowy_by_pet(weather):
        return snowy(weather.assign(temperature=4 * weather["pet"] - 3))

    without = replace(ungauged, table=ungauged.table[["rain", "pet"]])
    assert stores_of(snowy_by_pet, without)["effect"]["slow"] < 0.005


def test_a_few_months_outside_the_test_period_do_not_set_the_storm(ungauged):
    wettest = ungauged.table["rain"].rolling(5).sum().resample("YE").max().median()
    assert hk.check_stores(two_reservoirs, ungauged, test="1979-03-01:1988-12-31").storm_mm == pytest.approx(
        wettest
    )


def test_a_model_that_sees_the_future_is_not_tested(ungauged):
    found = stores_of(lambda weather: two_reservoirs(weather.shift(-1).fillna(0)), ungauged)
    assert found["present"].isna().all() and (found["reason"] == "it sees the future").all()


def test_no_model_fits_a_river_that_is_dry_throughout_the_test(fulda):
    dried = edited(replace(fulda, accept="steps"), "flow", slice("1985", None), lambda flow: 0 * flow)
    found = stores_of(two_reservoirs, dried)
    assert found["present"].isna().all() and "never changes" in found["reason"]["slow"]
