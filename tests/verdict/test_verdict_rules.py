import pandas as pd
import pytest

from hydroke_torch.probes.evidence import Controls, LeadOverControls, Probe, ProbeEvidence
from hydroke_torch.stores.measuring import Measurement
from hydroke_torch.verdict.evidence import ComponentEvidence, RequiredSkill, StormEvidence
from hydroke_torch.verdict.reasons import reason
from hydroke_torch.verdict.rules import Threshold, decide, unsettled_seeds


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
