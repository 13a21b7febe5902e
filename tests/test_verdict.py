"""The verdict where the truth is known: a small seeded part of scripts/measure_encoded.py, and its rules."""

from dataclasses import replace

import measure_encoded as trials
import numpy as np
import pandas as pd
import pytest
from conftest import QUICK, edited

import hydroke_torch as hk
from hydroke_torch.probes.evidence import Controls, LeadOverControls, Probe, ProbeEvidence
from hydroke_torch.stores.measuring import Measurement
from hydroke_torch.verdict.evidence import ComponentEvidence, RequiredSkill, StormEvidence
from hydroke_torch.verdict.reasons import reason
from hydroke_torch.verdict.rules import Threshold, decide, unsettled_seeds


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


def test_activations_alone_answer_question_one_and_say_so(quick_study, tmp_path):
    series = quick_study.series
    components = pd.DataFrame(
        {"<b>=QS": series["surface_flow"], "weekly": series["surface_flow"][::7], "flat": 1.0}
    )
    found = hk.examine(
        activations=quick_study.activations, components=components, train="1980:1984", test="1985:1988"
    )
    assert found.verdicts["verdict"].tolist() == ["tracked", "tracked", "undetermined"]
    assert found.verdicts["not_asked"][0] == "2, 3, 4, 5" and "constant" in found.verdicts["reason"][2]
    folder = found.save(tmp_path / "run")
    assert "<b>" not in (folder / "report.html").read_text()
    pd.testing.assert_frame_equal(hk.load_study(folder).verdicts, found.verdicts)


def test_a_verdict_that_changes_with_the_yardstick_says_so(quick_study):
    flow = quick_study.series[["surface_flow"]]
    alternatives = {"last year's": flow.shift(365), "doubled": 2 * flow}
    row = hk.examine(
        activations=quick_study.activations,
        components=flow,
        alternatives=alternatives,
        train="1980:1984",
        test="1985:1988",
    ).verdicts.iloc[0]
    assert row["depends_on_yardstick"] and row["reason"].endswith(
        "yardstick: it is “not found” against last year's."
    )


def test_examine_refuses_overlapping_periods_and_undated_tables(quick_study):
    units, flow = quick_study.activations, quick_study.series["baseflow"]
    with pytest.raises(hk.HydrokeError, match="overlaps"):
        hk.examine(activations=units, components=flow, train="1980:1986", test="1985:1988")
    with pytest.raises(hk.HydrokeError, match="dates"):
        hk.examine(
            activations=units, components=flow.reset_index(drop=True), train="1980:1984", test="1985:1988"
        )


def case(seeds=4, nse=0.8, present=False, close_calls="", **changes):
    """Evidence that passes the probes clearly, but for `changes`: one value for all seeds, or a list."""
    clear = {"p_years": 0.001, "r2": 0.8, "joint_r2": 0.9, "gain": 0.1, "lead": 6, "forecast_lead": 6}
    rows = list(pd.DataFrame(clear | changes, index=range(seeds)).itertuples())
    evidence = tuple(
        ProbeEvidence(
            Probe("HN1", 0.7, 0.6, 0.8, row.r2, 0.5, 0.9, row.p_years, 0.5, row.joint_r2, 0.5, 0.5, 0.95),
            Controls(
                25,
                0.2,
                0.5,
                0.4,
                0.6,
                row.gain,
                LeadOverControls(row.lead, 0.4),
                LeadOverControls(row.forecast_lead, 0.4),
            ),
            cost=0.1,
        )
        for row in rows
    )
    tested = {} if present is None else dict.fromkeys(range(seeds))
    figures = dict.fromkeys(("effect", "low", "high", "least", "most"), 0.01)
    network = Measurement(
        "slow", seeds, present, **figures, shortfall="floor", marginal=close_calls, responses=tested
    )
    fits = (RequiredSkill("AWBM", "test", nse, 0.5),)
    return ComponentEvidence(
        "main", "baseflow", {"hidden1": evidence}, fits, storm=StormEvidence(80, network)
    )


@pytest.mark.parametrize(
    ("changes", "verdict", "stopped_at"),
    [
        ({"present": True}, "learned", 0),
        ({"present": True, "r2": 0.05, "lead": 0, "gain": 0}, "learned", 0),
        ({"present": True, "nse": 0.4}, "learned", 0),
        ({"present": None}, "encoded", 0),
        ({}, "encoded", 4),
        ({"gain": [0.1, 0.1, 0, 0]}, "tracked", 5),
        ({"gain": 0.01}, "tracked", 3),
        ({"gain": 0.01, "joint_r2": 0.995}, "encoded", 4),
        ({"forecast_lead": 2}, "tracked", 3),
        ({"lead": 2}, "tracked", 2),
        ({"p_years": 0.03}, "not found", 1),
        ({"r2": 0.05}, "not found", 1),
        ({"nse": 0.4}, "undetermined", 0),
    ],
)
def test_the_rules(changes, verdict, stopped_at):
    decision = decide(case(**changes), 0.01)
    assert (decision.verdict, decision.stopped_at) == (verdict, stopped_at)


@pytest.mark.parametrize(
    ("changes", "threshold", "words"),
    [
        ({"present": True, "close_calls": "effect", "lead": 2.5}, Threshold.EFFECT, "effect that the storm"),
        ({"gain": [0.1, 0.1, 0.1, 0]}, Threshold.SEEDS, "number of seeds"),
        ({"lead": 2.5}, Threshold.CONTROLS, "untrained networks"),
        ({"nse": 0.51}, Threshold.FIT, "NSE"),
    ],
)
def test_a_marginal_verdict_names_its_threshold(changes, threshold, words):
    assert decide(case(), 0.01).marginal == ()
    decision = decide(case(**changes), 0.01)
    assert decision.marginal == (threshold,)
    assert words in reason(case(**changes), decision, 0.01).partition("is marginal")[2]


def test_more_controls_are_drawn_only_where_they_could_change_a_verdict():
    assert unsettled_seeds([case(lead=[6, 6, 2.5, 0])], 0.01) == {2}
    assert unsettled_seeds([case(lead=[6, 6, 6, 2.5]), case(present=True, lead=2.5)], 0.01) == set()
