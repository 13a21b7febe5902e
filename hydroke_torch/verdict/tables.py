"""Evidence and decisions as the tables that users get."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.probes.ablation import LEAST_COST
from hydroke_torch.probes.evidence import ProbeEvidence
from hydroke_torch.probes.probe_set import CONTROL_KINDS, Key, ProbeSet, probe_set_of
from hydroke_torch.verdict import reasons
from hydroke_torch.verdict.evidence import MAIN, ComponentEvidence, StormEvidence
from hydroke_torch.verdict.rules import UNDETERMINED, Decision, VerdictRules

QUANTILES = {"least": 0, "low": 0.05, "median": 0.5, "high": 0.95, "most": 1}
OWN_PORTION = 2 / 3
"""A store's own unit carries this much of its effect, and is not simply the unit that carries everything."""
FIGURES = (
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
_ANSWERS = ("level", "controls", "tracked", "beats_untrained", "beats_forecast", "used")
STORM_FIGURES = (
    *("storm_mm", "effect", "effect_low", "effect_high", "effect_least", "effect_most", "yardstick_effect"),
    *("reproduced", "reproduced_low", "reproduced_high", "reproduced_least", "reproduced_most"),
)

Decided = Sequence[tuple[ComponentEvidence, Decision]]


def _figures(evidence: ProbeEvidence) -> dict[str, float]:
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
    return {name: figures.get(name, np.nan) for name in FIGURES}


def evidence_table(
    evidence: Mapping[Key, Mapping[str, Sequence[ProbeEvidence]]], level: float
) -> pd.DataFrame:
    rules, rows = VerdictRules(level), []
    for key, layers in evidence.items():
        for layer, seeds in layers.items():
            rows += [
                (
                    *(*key, layer, seed, one.probe.unit),
                    *_figures(one).values(),
                    level,
                    one.controls.count if one.controls else 0,
                    rules.tracked(one),
                    rules.beats_untrained(one),
                    rules.beats_forecast(one),
                    one.cost >= LEAST_COST,
                )
                for seed, one in enumerate(seeds)
            ]
    return pd.DataFrame(
        rows, columns=["yardstick", "component", "layer", "seed", "unit", *FIGURES, *_ANSWERS]
    )


def _storm_figures(storm: StormEvidence | None) -> dict[str, float]:
    if storm is None:
        return dict.fromkeys(STORM_FIGURES, np.nan)
    network = storm.network
    effects = network.effect, network.low, network.high, network.least, network.most
    reproduced = (
        storm.reproduced(network.effect),
        *storm.reproduced_interval,
        *map(storm.reproduced, effects[3:]),
    )
    return dict(
        zip(STORM_FIGURES, (storm.storm_mm, *effects, storm.yardstick_effect, *reproduced), strict=True)
    )


def _verdict_row(case: ComponentEvidence, decision: Decision, level: float) -> dict[str, Any]:
    """The probes' figures are medians over the seeds, and `r` is |r|."""
    seeds, rules = case.layers.get(decision.layer, ()), VerdictRules(level)
    network = case.storm and case.storm.network
    each = np.reshape([list(_figures(one).values()) for one in seeds], (-1, len(FIGURES)))
    each[:, FIGURES.index("r")] = np.abs(each[:, FIGURES.index("r")])
    unasked = (
        [2, 3] * all(one.controls is None for one in seeds)
        + [4] * (not network or network.present is None)
        + [5] * (len(seeds) == 1)
    )
    return {
        "yardstick": case.yardstick,
        "component": case.component,
        "verdict": decision.verdict,
        "reason": reasons.reason(case, decision, level),
        "marginal": " ".join(decision.marginal),
        **_storm_figures(case.storm),
        "seeds_tested": network.seeds_tested if network else 0,
        "seeds_present": network.seeds_present if network else 0,
        "probe_verdict": decision.probe_verdict,
        "obstacle": reasons.obstacle(case, decision),
        "stopped_at": decision.stopped_at,
        "not_asked": ", ".join(map(str, unasked)),
        "layer": decision.layer,
        "seeds": decision.passed.seeds,
        "seeds_tracked": decision.passed.tracked,
        "seeds_beats_untrained": decision.passed.beats_untrained,
        "seeds_beats_forecast": decision.passed.beats_forecast,
        "seeds_used": sum(rules.encoded(one) and one.cost >= LEAST_COST for one in seeds),
        **pd.DataFrame(each, columns=FIGURES).median().to_dict(),
    }


def _disagrees(main: Decision, rival: Decision) -> bool:
    return rival.verdict != main.verdict and UNDETERMINED not in (main.verdict, rival.verdict)


def verdict_tables(decided: Decided, level: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The main verdicts, each saying whether another yardstick gives a different one; and those others."""
    table = pd.DataFrame([_verdict_row(case, decision, level) for case, decision in decided])
    is_main = table["yardstick"] == MAIN
    changes = [
        " and ".join(
            f"“{rival.verdict}” against {other.yardstick}"
            for other, rival in decided
            if other.component == case.component and _disagrees(decision, rival)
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


def control_quantiles(probe_sets: Sequence[ProbeSet], recorded: RecordedNetworks) -> pd.DataFrame | None:
    rows, seeds = [], range(len(recorded.networks))
    for probe_set in probe_sets:
        main = [
            (n, component) for n, (yardstick, component) in enumerate(probe_set.series) if yardstick == MAIN
        ]
        for layer in recorded.recordings[0].layers:
            for kind in CONTROL_KINDS:
                scores = probe_set.control_scores(seeds, layer, kind)
                rows += [
                    (component, layer, kind, score, *np.quantile(values[:, n], list(QUANTILES.values())))
                    for n, component in main
                    for score, values in (vars(scores) if scores else {}).items()
                ]
    return pd.DataFrame(rows, columns=["component", "layer", "kind", "score", *QUANTILES]) if rows else None


def carriers(main: Decided, units: Sequence[Sequence[str]]) -> pd.DataFrame | None:
    """`units` names each seed's read-out."""
    tables = []
    for case, _ in main:
        if case.storm is None:
            continue
        network = case.storm.network
        for seed, response in network.responses.items():
            parts = response.unit_effects
            if not parts.any():
                continue
            portion, purity = (
                parts / np.abs(parts).sum(),
                (parts / response.unit_sizes.clip(1e-300)).clip(0, 1),
            )
            rest = response.unit_sizes - np.abs(parts)
            is_special = (purity >= 0.5) | (rest < 0.5 * rest.sum())
            own = (seed in network.passing) & (portion >= OWN_PORTION) & is_special
            labels = {"component": case.component, "seed": seed, "unit": units[seed]}
            figures = {"effect": parts, "reproduced": list(map(case.storm.reproduced, parts))}
            tables.append(pd.DataFrame(labels | figures | {"portion": portion, "purity": purity, "own": own}))
    return _stacked(tables)


def estimates(main: Decided, probe_sets: Sequence[ProbeSet], shown: int) -> pd.DataFrame | None:
    tables = []
    for case, decision in main:
        key = MAIN, case.component
        if probe_set := probe_set_of(key, probe_sets):
            estimate = probe_set.estimates[shown, decision.layer][key]
            columns = {
                "value": probe_set.series[key][estimate.index].to_numpy(),
                "estimate": estimate.to_numpy(),
            }
            tables.append(pd.DataFrame({"component": case.component, "date": estimate.index, **columns}))
    return _stacked(tables)


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame | None:
    return pd.concat(tables, ignore_index=True) if tables else None
