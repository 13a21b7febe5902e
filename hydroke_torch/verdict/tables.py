"""Evidence and decisions as the tables that users get."""

from collections.abc import Mapping, Sequence
from itertools import product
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
_OF_BEST_UNIT = ("r", "r_low", "r_high", "untrained_r_low", "untrained_r_high", "inputs_r")
_OF_PROBE = ("r2", "r2_low", "r2_high", "untrained_r2", "inputs_r2", "smoothed_weather_r2")
_OF_JOINT_PROBE = ("forecast_r2", "joint_r2", "untrained_joint_r2", "gain", "p_forecast")
FIGURES = (*_OF_BEST_UNIT, *_OF_PROBE, "p_years", "p_untrained", *_OF_JOINT_PROBE, "cost")
_ANSWERS = ("level", "controls", "tracked", "beats_untrained", "beats_forecast", "used")
_EFFECTS = ("effect", "effect_low", "effect_high", "effect_least", "effect_most")
_REPRODUCED = ("reproduced", "reproduced_low", "reproduced_high", "reproduced_least", "reproduced_most")
STORM_FIGURES = ("storm_mm", *_EFFECTS, "yardstick_effect", *_REPRODUCED)

Decided = Sequence[tuple[ComponentEvidence, Decision]]


def _figures(seed: ProbeEvidence) -> dict[str, float]:
    figures = vars(seed.probe) | {"cost": seed.cost}
    if controls := seed.controls:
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
    """A row for each series, layer and seed, with the probes' figures and the tests that they pass."""
    rules, rows = VerdictRules(level), []
    for key, layers in evidence.items():
        for layer, seeds in layers.items():
            for seed, one in enumerate(seeds):
                controls = one.controls.count if one.controls else 0
                passes = rules.tracked(one), rules.beats_untrained(one), rules.beats_forecast(one)
                answers = level, controls, *passes, one.cost >= LEAST_COST
                rows.append((*key, layer, seed, one.probe.unit, *_figures(one).values(), *answers))
    columns = ["yardstick", "component", "layer", "seed", "unit", *FIGURES, *_ANSWERS]
    labels = dict.fromkeys(("yardstick", "component", "layer", "unit"), str)
    return pd.DataFrame(rows, columns=columns).astype({} if rows else dict.fromkeys(columns, float) | labels)


def _storm_figures(storm: StormEvidence | None) -> dict[str, float]:
    if storm is None:
        return dict.fromkeys(STORM_FIGURES, np.nan)
    network = storm.network
    effects = network.effect, network.low, network.high, network.least, network.most
    share, least, most = map(storm.reproduced, (network.effect, network.least, network.most))
    reproduced = share, *storm.reproduced_interval, least, most
    figures = storm.storm_mm, *effects, storm.yardstick_effect, *reproduced
    return dict(zip(STORM_FIGURES, figures, strict=True))


def _verdict_row(evidence: ComponentEvidence, decision: Decision, level: float) -> dict[str, Any]:
    """One component's row. The probes' figures are medians over the seeds, and `r` is |r|."""
    seeds, rules = evidence.layers.get(decision.layer, ()), VerdictRules(level)
    network = evidence.storm.network if evidence.storm else None
    each = np.reshape([list(_figures(one).values()) for one in seeds], (-1, len(FIGURES)))
    each[:, FIGURES.index("r")] = np.abs(each[:, FIGURES.index("r")])
    no_controls = all(one.controls is None for one in seeds)
    no_storm = network is None or network.present is None
    is_skipped = {"2": no_controls, "3": no_controls, "4": no_storm, "5": len(seeds) == 1}
    return {
        "yardstick": evidence.yardstick,
        "component": evidence.component,
        "verdict": decision.verdict,
        "reason": reasons.reason(evidence, decision, level),
        "marginal": " ".join(decision.marginal),
        **_storm_figures(evidence.storm),
        "seeds_tested": network.seeds_tested if network else 0,
        "seeds_present": network.seeds_present if network else 0,
        "probe_verdict": decision.probe_verdict,
        "obstacle": reasons.obstacle(evidence, decision),
        "stopped_at": decision.stopped_at,
        "not_asked": ", ".join(question for question, skipped in is_skipped.items() if skipped),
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
    table = pd.DataFrame([_verdict_row(evidence, decision, level) for evidence, decision in decided])
    is_main = table["yardstick"] == MAIN
    changes = [
        " and ".join(
            f"“{rival.verdict}” against {other.yardstick}"
            for other, rival in decided
            if other.component == evidence.component and _disagrees(decision, rival)
        )
        for evidence, decision in decided
        if evidence.yardstick == MAIN
    ]
    verdicts = table[is_main].drop(columns="yardstick").reset_index(drop=True)
    verdicts.insert(3, "depends_on_yardstick", [bool(change) for change in changes])
    verdicts["reason"] += [
        f" The verdict changes with the estimate of the component: it is {change}." if change else ""
        for change in changes
    ]
    return verdicts, table[~is_main].reset_index(drop=True)


def control_quantiles(probe_sets: Sequence[ProbeSet], recorded: RecordedNetworks) -> pd.DataFrame | None:
    """The `QUANTILES` of the untrained networks' scores, by component, layer and kind of control."""
    rows, seeds = [], range(len(recorded.networks))
    for probe_set in probe_sets:
        main = [(n, name) for n, (yardstick, name) in enumerate(probe_set.series) if yardstick == MAIN]
        for layer, kind in product(recorded.recordings[0].layers, CONTROL_KINDS):
            if scores := probe_set.control_scores(seeds, layer, kind):
                rows += [
                    (component, layer, kind, score, *np.quantile(values[:, n], list(QUANTILES.values())))
                    for n, component in main
                    for score, values in vars(scores).items()
                ]
    return pd.DataFrame(rows, columns=["component", "layer", "kind", "score", *QUANTILES]) if rows else None


def carriers(main: Decided, units: Sequence[Sequence[str]]) -> pd.DataFrame | None:
    """The part of each store's effect that each unit carries. `units` names those of each seed's read-out."""
    tables = []
    for evidence, _ in main:
        if evidence.storm is None:
            continue
        network = evidence.storm.network
        for seed, response in network.responses.items():
            parts = response.unit_effects
            if not parts.any():
                continue
            portion = parts / np.abs(parts).sum()
            purity = (parts / response.unit_sizes.clip(1e-300)).clip(0, 1)
            rest = response.unit_sizes - np.abs(parts)
            is_special = (purity >= 0.5) | (rest < 0.5 * rest.sum())
            own = (seed in network.passing) & (portion >= OWN_PORTION) & is_special
            labels = {"component": evidence.component, "seed": seed, "unit": units[seed]}
            figures = {"effect": parts, "reproduced": list(map(evidence.storm.reproduced, parts))}
            tables.append(pd.DataFrame(labels | figures | {"portion": portion, "purity": purity, "own": own}))
    return _stacked(tables)


def estimates(main: Decided, probe_sets: Sequence[ProbeSet], shown: int) -> pd.DataFrame | None:
    """Each component on the scored days, beside its estimate from the units of the network `shown`."""
    tables = []
    for evidence, decision in main:
        key = MAIN, evidence.component
        if probe_set := probe_set_of(key, probe_sets):
            estimate = probe_set.estimates[shown, decision.layer][key]
            value = probe_set.series[key][estimate.index].to_numpy()
            columns = {"date": estimate.index, "value": value, "estimate": estimate.to_numpy()}
            tables.append(pd.DataFrame({"component": evidence.component, **columns}))
    return _stacked(tables)


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame | None:
    return pd.concat(tables, ignore_index=True) if tables else None
