"""The verdict where the truth is known, with a small seeded part of scripts/measure_encoded.py."""

from dataclasses import replace

import measure_encoded as trials
import numpy as np
import pandas as pd
import pytest
from conftest import QUICK, edited

import hydroke_torch as hk


@pytest.fixture(scope="module")
def trained_river(fulda):
    return trials.River.of(fulda, 7, 3, {})


@pytest.fixture
def river(trained_river):
    return replace(trained_river, random=np.random.default_rng(1))


def encoded(table):
    return table["verdict"] == "encoded"


def test_decoys_are_not_encoded(river):
    found = trials.decoys(river, 20)
    assert (found["verdict"] != "undetermined").all()
    assert encoded(found).groupby(found["trial"]).mean()[list(trials.DECOYS)].max() <= 0.05
    tracked = (found["verdict"] == "tracked").groupby(found["trial"]).mean()
    assert tracked["Function of the forecast + persistent noise"] > 0.9
    assert tracked["Purely seasonal"] <= 0.15 and tracked["Component from other years"] <= 0.15


def test_untrained_networks_are_not_encoded_and_fail_the_fit_gate(river):
    found = pd.concat([trials.untrained(river) for _ in range(3)])
    assert set(found["verdict"]) <= {"tracked", "not found"}
    gated = river.examine(hk.MLP(6, 4, 1), river.awbm)
    assert (gated["verdict"] == "undetermined").all() and "fits too poorly" in gated["reason"][0]


def test_planted_units_are_encoded(river):
    found = pd.concat([trials.planted(river, trials.random_teacher(river), "planted") for _ in range(3)])
    assert encoded(found).sum() >= 10


def test_the_bundled_record_is_enough_for_a_verdict(quick_study):
    verdicts = quick_study.verdicts
    assert verdicts["component"].tolist()[:4] == ["surface_flow", "baseflow", "excess", "soil_moisture"]
    assert (verdicts["verdict"] != "undetermined").all()
    others = set(quick_study.findings.yardsticks["yardstick"])
    assert "a digital filter" in others and any("AWBM" in name for name in others)
    fits = quick_study.calibration.fit.alternatives
    spread = quick_study.series.query("period == 'train'")["observed"].agg(lambda q: q.var() * len(q))
    assert (fits["score"] - quick_study.calibration.fit.score).between(0, 0.01 * spread).all()


@pytest.mark.parametrize(
    ("years", "options", "reason"),
    [
        (slice("1979", "1983"), {}, "too short"),
        (slice(None), {"test": "1988:1988"}, "too short"),
    ],
)
def test_weak_grounds_give_no_verdict(fulda, years, options, reason):
    verdicts = hk.run_study(
        replace(fulda, table=fulda.table[years]), **QUICK | options | {"seeds": 1}
    ).verdicts
    assert (verdicts["verdict"] == "undetermined").all() and verdicts["reason"].str.contains(reason).all()


@pytest.mark.parametrize(
    ("change", "reason"), [({"k_surface": 0.8}, "proportional"), ({"bfi": 0.001}, "is only 0.1%")]
)
def test_a_degenerate_split_gives_no_verdict_however_good_the_fit(fulda, change, reason):
    known = {
        "a1": 0.2,
        "a2": 0.4,
        "c1": 15,
        "c2": 80,
        "c3": 220,
        "bfi": 0.5,
        "k_base": 0.8,
        "k_surface": 0.5,
    } | change
    river = replace(fulda, table=fulda.table.assign(flow=hk.calibrate(fulda, fixed=known).series["awbm"]))
    study = hk.run_study(river, fixed=known, **QUICK | {"seeds": 1})
    assert study.metrics.query("model in ('awbm', 'network')")["nse"].min() > 0.6
    assert study.verdicts["reason"][:4].str.contains(f"degenerate.*{reason}").all()


def test_a_poor_awbm_gives_no_verdict(fulda):
    scrambled = edited(fulda, "rain", slice(None), lambda rain: rain.to_numpy()[::-1])
    verdicts = hk.run_study(scrambled, **QUICK | {"seeds": 1}).verdicts
    assert verdicts["reason"].str.contains("AWBM fits too poorly").all()
