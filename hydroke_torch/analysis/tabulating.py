"""Evidence and decisions as the tables that users get."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.analysis import wording
from hydroke_torch.analysis.ablation import LEAST_COST
from hydroke_torch.analysis.evidence import MAIN, Case, Evidence, Transplant
from hydroke_torch.analysis.panels import CONTROL_KINDS, Key
from hydroke_torch.analysis.probing import Probing
from hydroke_torch.analysis.stores import StoreTests
from hydroke_torch.analysis.verdict import LEARNED, NOT_FOUND, UNDETERMINED, Decision, Rules

QUANTILES = {"least": 0, "low": 0.05, "median": 0.5, "high": 0.95, "most": 1}
OWN_PORTION, OWN_PURITY = 2 / 3, 0.5
"""A unit is a store's own if it carries this much of the store's effect, and that is this much of what it does."""
FIGURES = (
    *("reproduced", "reproduced_low", "reproduced_high", "partial_r2"),
    *("r", "r_low", "r_high", "untrained_r_low", "untrained_r_high", "inputs_r"),
    *(
        "r2",
        "r2_low",
        "r2_high",
        "untrained_r2",
        "inputs_r2",
        "smoothed_weather_r2",
        "p_years",
        "p_untrained",
    ),
    *("forecast_r2", "joint_r2", "untrained_joint_r2", "gain", "p_forecast", "cost"),
)
_ANSWERS = ("level", "controls", "tracked", "beats_untrained", "beats_forecast", "transplant", "used")

Decided = Sequence[tuple[Case, Decision]]


def _figures(evidence: Evidence, test: Transplant | None, seed: int) -> dict[str, float]:
    figures = vars(evidence.probe) | {"cost": evidence.cost}
    if controls := evidence.controls:
        figures |= {
            "untrained_r_low": controls.r_low,
            "untrained_r_high": controls.r_high,
            "untrained_r2": controls.r2,
            "untrained_joint_r2": controls.joint_r2,
            "gain": controls.gain,
            "p_untrained": controls.alone.p,
            "p_forecast": controls.beside_forecast.p,
        }
    if test:
        share = test.shares[seed]
        figures |= {
            "reproduced": share.reproduced,
            "reproduced_low": share.low,
            "reproduced_high": share.high,
            "partial_r2": share.partial_r2,
        }
    return {name: figures.get(name, np.nan) for name in FIGURES}


def evidence_table(
    evidence: Mapping[Key, Mapping[str, Sequence[Evidence]]], tests: StoreTests | None, level: float
) -> pd.DataFrame:
    rules, rows = Rules(level), []
    for key, layers in evidence.items():
        test = tests.results.get(key) if tests else None
        for layer, seeds in layers.items():
            rows += [
                (
                    *(*key, layer, seed, one.probe.unit),
                    *_figures(one, test, seed).values(),
                    level,
                    one.controls.count if one.controls else 0,
                    rules.tracked(one),
                    rules.beats_untrained(one),
                    rules.beats_forecast(one),
                    test is not None and rules.shortfall(test.shares[seed], test.kind) is None,
                    one.cost >= LEAST_COST,
                )
                for seed, one in enumerate(seeds)
            ]
    return pd.DataFrame(
        rows, columns=["yardstick", "component", "layer", "seed", "unit", *FIGURES, *_ANSWERS]
    )


def _verdict_row(case: Case, decision: Decision, level: float) -> dict[str, Any]:
    """Figures are medians over the seeds, and `r` is |r|."""
    seeds, test, rules = case.layers.get(decision.layer, ()), case.transplant, Rules(level)
    each = np.reshape(
        [list(_figures(one, test, seed).values()) for seed, one in enumerate(seeds)], (-1, len(FIGURES))
    )
    each[:, FIGURES.index("r")] = np.abs(each[:, FIGURES.index("r")])
    unasked = (
        [2, 3] * all(one.controls is None for one in seeds) + [4] * (test is None) + [5] * (len(seeds) == 1)
    )
    return {
        "yardstick": case.yardstick,
        "component": case.component,
        "verdict": decision.verdict,
        "reason": wording.reason(case, decision, level),
        "marginal": " ".join(decision.marginal),
        "obstacle": wording.obstacle(case, decision),
        "stopped_at": decision.stopped_at,
        "not_asked": ", ".join(map(str, unasked)),
        "layer": decision.layer,
        "seeds": decision.passed.seeds,
        "seeds_tracked": decision.passed.tracked,
        "seeds_beats_untrained": decision.passed.beats_untrained,
        "seeds_beats_forecast": decision.passed.beats_forecast,
        "seeds_transplant": decision.passed.transplant,
        "seeds_used": sum(rules.encoded(one) and one.cost >= LEAST_COST for one in seeds),
        **pd.DataFrame(each, columns=FIGURES).median().to_dict(),
        "given_past_flow": test is not None and test.given_past_flow,
        "importance": test.importance if test else np.nan,
        "linear_filter": test.linear_filter.reproduced if test else np.nan,
        "linear_filter_passes": test is not None and rules.shortfall(test.linear_filter, test.kind) is None,
    }


def _disagrees(main: Decision, rival_case: Case, rival: Decision) -> bool:
    if UNDETERMINED in (main.verdict, rival.verdict):
        return False
    if (
        main.verdict == LEARNED and rival_case.transplant is None
    ):  # it can only say whether the units follow it
        return rival.verdict == NOT_FOUND
    return rival.verdict != main.verdict


def verdict_tables(decided: Decided, level: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The main verdicts, each saying whether another yardstick gives a different one; and those others."""
    table = pd.DataFrame([_verdict_row(case, decision, level) for case, decision in decided])
    is_main = table["yardstick"] == MAIN
    changes = [
        " and ".join(
            f"“{rival.verdict}” against {other.yardstick}"
            for other, rival in decided
            if other.component == case.component and _disagrees(decision, other, rival)
        )
        for case, decision in decided
        if case.yardstick == MAIN
    ]
    verdicts = table[is_main].drop(columns="yardstick").reset_index(drop=True)
    verdicts.insert(3, "depends_on_yardstick", [bool(change) for change in changes])
    verdicts["reason"] += [
        f" The verdict changes with the yardstick: it is {change}." if change else "" for change in changes
    ]
    return verdicts, table[~is_main].reset_index(drop=True)


def control_quantiles(probing: Probing) -> pd.DataFrame | None:
    rows, seeds = [], range(len(probing.subject.networks))
    for panel in probing.panels:
        main = [(n, component) for n, (yardstick, component) in enumerate(panel.series) if yardstick == MAIN]
        for layer in probing.subject.trained[0].layers:
            for kind in CONTROL_KINDS:
                scores = panel.control_scores(seeds, layer, kind)
                rows += [
                    (component, layer, kind, score, *np.quantile(values[:, n], list(QUANTILES.values())))
                    for n, component in main
                    for score, values in (vars(scores) if scores else {}).items()
                ]
    return pd.DataFrame(rows, columns=["component", "layer", "kind", "score", *QUANTILES]) if rows else None


def carriers(main: Decided, tests: StoreTests | None, level: float) -> pd.DataFrame | None:
    tables = []
    for case, decision in main:
        if not (tests and case.transplant) or decision.verdict == UNDETERMINED:
            continue
        for seed, (share, units) in enumerate(zip(case.transplant.shares, tests.units, strict=True)):
            if not (units and share.known):
                continue
            portion = share.by_unit / (np.abs(share.by_unit).sum() or 1)
            passes = Rules(level).shortfall(share, case.transplant.kind) is None
            own = passes & (portion >= OWN_PORTION) & (share.purity >= OWN_PURITY)
            columns = {"reproduced": share.by_unit, "portion": portion, "purity": share.purity, "own": own}
            tables.append(pd.DataFrame({"component": case.component, "seed": seed, "unit": units, **columns}))
    return _stacked(tables)


def responses(main: Decided, tests: StoreTests | None, shown: int) -> pd.DataFrame | None:
    """Means over the days of each pair's run, in √(mm/day)."""
    return _stacked(
        [
            pd.DataFrame(
                {
                    "component": case.component,
                    "date": tests.pairs.days,
                    "donor_date": tests.pairs.donors,
                    "rainless": tests.pairs.rainless,
                    "model": tests.parts[MAIN, case.component].mean(1),
                    "network": case.transplant.shares[shown].left.mean(1),
                }
            )
            for case, _ in main
            if tests and case.transplant and case.transplant.shares[shown].known
        ]
    )


def estimates(main: Decided, probing: Probing, shown: int) -> pd.DataFrame | None:
    tables = []
    for case, decision in main:
        key = MAIN, case.component
        if panel := probing.panel_of(key):
            estimate = probing.probed[panel][shown, decision.layer].estimates[key]
            columns = {"value": panel.series[key][estimate.index].to_numpy(), "estimate": estimate.to_numpy()}
            tables.append(pd.DataFrame({"component": case.component, "date": estimate.index, **columns}))
    return _stacked(tables)


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame | None:
    return pd.concat(tables, ignore_index=True) if tables else None
