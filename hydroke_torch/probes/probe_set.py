"""Probing series that are known on the same days, from trained and untrained units."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hydroke_torch.basin.periods import MEAN_YEAR_DAYS
from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.hooks.recording import Units
from hydroke_torch.networks.inputs import smoothed
from hydroke_torch.numerics import selected
from hydroke_torch.probes.correlation import varies
from hydroke_torch.probes.evidence import Controls, LeadOverControls, Probe, ProbeEvidence
from hydroke_torch.probes.ridge import Ridge
from hydroke_torch.probes.years import DRAWS, Years

FEWEST_YEARS, FEWEST_DAYS = 2, 60
CONTROL_KINDS = ("fresh", "matched")

Key = tuple[str, str]
"""A yardstick and one of its components."""


@dataclass(frozen=True, eq=False)
class ControlScores:
    """The probes' scores on untrained networks, each as (controls, series)."""

    r: np.ndarray
    r2: np.ndarray
    joint_r2: np.ndarray


class ProbeSet:
    """The probes of `series` that are known on the same days: fitted on the days `fitted`, and scored on `years.test`.

    `probes`, and their `estimates` on the scored days, are by seed and layer. With `own_split`, the training years
    lack the series, and its earlier test years stand in for them.
    """

    def __init__(
        self,
        series: pd.DataFrame,
        recorded: RecordedNetworks,
        fitted: pd.Index,
        years: Years,
        own_split: bool,
    ) -> None:
        self.series, self.recorded, self.years, self.own_split = series, recorded, years, own_split
        days = fitted.append(years.test)
        rows = recorded.dates.get_indexer(days)
        device = next(iter(recorded.recordings[0].layers.values())).device
        self.rows = torch.tensor(rows, device=device)
        forecasts = [one.forecast[rows] for one in recorded.recordings if one.forecast is not None]
        self.ridge = Ridge(series.loc[days], len(fitted), forecasts, device)
        self.probes: dict[tuple[int, str], dict[Key, Probe]] = {}
        self.estimates: dict[tuple[int, str], pd.DataFrame] = {}
        self._controls: dict[tuple[int, str, str], list[Tensor]] = defaultdict(list)

    def _arranged(self, tables: Sequence[Tensor]) -> Tensor:
        """The tables of units on the fitted and the scored days, as (tables, units, days) in float64."""
        if len(tables) == 1:  # a wide one, which is slow to turn
            return tables[0].index_select(0, self.rows).double().T[None]
        arranged = self.rows.new_empty(len(tables), tables[0].shape[1], len(self.rows), dtype=torch.float64)
        for place, table in zip(arranged, tables, strict=True):
            place.copy_(selected(table, 0, self.rows).T)
        return arranged

    def _plain_scores(self, table: pd.DataFrame | None) -> tuple[np.ndarray, np.ndarray]:
        """The best |r| and the R² that a table gives in place of units."""
        if table is None:
            return (np.full(self.series.shape[1], np.nan),) * 2
        values = table.reindex(self.recorded.dates).to_numpy(float).copy()
        scores = self.ridge.score(self._arranged([torch.tensor(values, device=self.rows.device)]))
        return _first(scores.r.abs()), _first(scores.r2)

    def fit(self, smoothed_weather: pd.DataFrame | None, level: float, random: np.random.Generator) -> None:
        """Probe each layer of each trained network."""
        ridge = self.ridge
        swaps = self.years.swaps(random, max(DRAWS, int(20 / level)))
        swap_test = self.years.swap_test(self.series.to_numpy().T, swaps)
        inputs_r, inputs_r2 = self._plain_scores(self.recorded.inputs)
        smoothed_r2 = self._plain_scores(smoothed_weather)[1]
        shared = {"inputs_r": inputs_r, "inputs_r2": inputs_r2, "smoothed_weather_r2": smoothed_r2}
        actual, unknown = ridge.test_series.cpu().numpy(), np.full(self.series.shape[1], np.nan)
        no_units = ridge.test_series.new_zeros(1, 1, len(self.rows))
        for seed, network in enumerate(self.recorded.recordings):
            own = [] if network.forecast is None else [seed]
            forecast_r2 = _first(ridge.score(no_units, own).joint_r2[0]) if own else unknown
            for layer, values in network.layers.items():
                units = self._arranged([values])
                scores = ridge.score(units, own)
                r, best = _first(scores.r), _first(scores.unit)
                predicted = ridge.predict(units[0], scores.weights[0]).cpu().numpy()
                tested = units[0, scores.unit[0], ridge.train_days :].cpu().numpy()
                figures = {
                    **shared,
                    **self.years.intervals(actual, predicted, tested, random),
                    "r": r,
                    "r2": _first(scores.r2),
                    "p_years": swap_test(predicted),
                    "forecast_r2": forecast_r2,
                    "joint_r2": _first(scores.joint_r2[0]) if own else unknown,
                }
                self.probes[seed, layer] = {
                    key: Probe(
                        unit="" if np.isnan(r[n]) else network.names[layer][best[n]],
                        **{name: values[n] for name, values in figures.items()},
                    )
                    for n, key in enumerate(self.series)
                }
                estimates = predicted.T * ridge.spread + ridge.mean
                self.estimates[seed, layer] = pd.DataFrame(estimates, self.years.test, self.series.columns)

    def add_controls(self, kind: str, batch: Sequence[Units], seeds: Sequence[int]) -> None:
        """Probe untrained units, beside the forecasts of the trained networks `seeds`."""
        for layer in batch[0]:
            scores = self.ridge.score(self._arranged([control[layer] for control in batch]), seeds)
            for seed, joint_r2 in zip(seeds, scores.joint_r2, strict=True):
                self._controls[seed, layer, kind].append(torch.stack([scores.r.abs(), scores.r2, joint_r2]))

    def control_scores(self, seeds: Sequence[int], layer: str, kind: str) -> ControlScores | None:
        parts = [part for seed in seeds for part in self._controls[seed, layer, kind]]
        return ControlScores(*np.nan_to_num(torch.cat(parts, 1).cpu().numpy())) if parts else None

    def against_controls(self, seed: int, layer: str) -> dict[Key, Controls]:
        """One trained layer's place among its controls, for each series. Empty if there are none yet."""
        probes = self.probes[seed, layer]
        kinds = [scores for kind in CONTROL_KINDS if (scores := self.control_scores([seed], layer, kind))]
        if not kinds:
            return {}
        r_low, r_high = np.quantile(np.concatenate([kind.r for kind in kinds]), (0.05, 0.95), axis=0)
        typical_r2 = np.max([np.median(kind.r2, axis=0) for kind in kinds], axis=0)
        typical_joint = np.max([np.median(kind.joint_r2, axis=0) for kind in kinds], axis=0)
        r2 = np.array([one.r2 for one in probes.values()])
        joint_r2 = np.array([one.joint_r2 for one in probes.values()])
        alone = [LeadOverControls.among(r2, kind.r2) for kind in kinds]
        joint = [LeadOverControls.among(joint_r2, kind.joint_r2) for kind in kinds]
        return {
            key: Controls(
                count=min(len(kind.r2) for kind in kinds),
                r_low=r_low[n],
                r_high=r_high[n],
                r2=typical_r2[n],
                joint_r2=typical_joint[n],
                gain=probe.joint_r2 - max(typical_joint[n], probe.forecast_r2),
                alone=_hardest([kind[n] for kind in alone]),
                beside_forecast=_hardest([kind[n] for kind in joint]),
            )
            for n, (key, probe) in enumerate(probes.items())
        }


def _first(scores: Tensor) -> np.ndarray:
    return scores[0].cpu().numpy()


def _hardest(leads: list[LeadOverControls]) -> LeadOverControls:
    return min(leads, key=lambda one: one.lead)


def fit_probes(
    series: pd.DataFrame,
    recorded: RecordedNetworks,
    days: tuple[pd.Index, pd.Index],
    weather: pd.DataFrame | None,
    level: float,
    seed: int,
) -> tuple[list[ProbeSet], dict[Key, str]]:
    """Probes of each of the `series` from the trained units, and the reasons why some series cannot be judged.

    `days` are the training and the test days. Smoothed `weather` is probed in place of units too, for comparison.
    """
    probe_sets, obstacles = _grouped(series, recorded, *days, level)
    random = np.random.default_rng(seed)
    smoothed_weather = None if weather is None else smoothed(weather)
    for probe_set in probe_sets:
        probe_set.fit(smoothed_weather, level, random)
    return probe_sets, obstacles


def probe_set_of(key: Key, probe_sets: Sequence[ProbeSet]) -> ProbeSet | None:
    return next((probe_set for probe_set in probe_sets if key in probe_set.series), None)


def gather_evidence(
    probe_sets: Sequence[ProbeSet], costs: dict[tuple[int, str], float]
) -> dict[Key, dict[str, list[ProbeEvidence]]]:
    """Each network's evidence, by series and layer. `costs` are the NSE that is lost without a unit, by seed and unit."""
    found: dict[Key, dict[str, list[ProbeEvidence]]] = {}
    for probe_set in probe_sets:
        for (seed, layer), probes in probe_set.probes.items():
            controls = probe_set.against_controls(seed, layer)
            for key, probe in probes.items():
                evidence = ProbeEvidence(probe, controls.get(key), costs.get((seed, probe.unit), np.nan))
                found.setdefault(key, {}).setdefault(layer, []).append(evidence)
    return found


def _grouped(
    series: pd.DataFrame, recorded: RecordedNetworks, train: pd.Index, test: pd.Index, level: float
) -> tuple[list[ProbeSet], dict[Key, str]]:
    """Group the series by the days on which they are known, and say why any cannot be judged."""
    groups: dict[bytes, list[Key]] = defaultdict(list)
    for key, values in series.items():
        groups[values.notna().to_numpy().tobytes()].append(key)
    probe_sets = []
    obstacles: dict[Key, str] = {}
    for keys in groups.values():
        known = series[keys].dropna()
        fitted, scored = train.intersection(known.index), test.intersection(known.index)
        lacks_training = _count_years(known.index, fitted) < FEWEST_YEARS
        own_split = lacks_training and _count_years(known.index, scored) >= 2 * FEWEST_YEARS
        if own_split:
            half = _count_years(known.index, scored) // 2
            earlier = (scored - scored[0]).days < MEAN_YEAR_DAYS * half - 1
            fitted, scored = fitted.union(scored[earlier]), scored[~earlier]
        if min(len(fitted), len(scored)) < FEWEST_DAYS:
            obstacles |= dict.fromkeys(keys, _too_few_days(len(fitted), len(scored)))
            continue
        live = varies(known.loc[fitted].to_numpy()) & varies(known.loc[scored].to_numpy())
        obstacles |= dict.fromkeys(known.columns[~live], "it is constant over the training or the test days")
        # Twice the bare minimum of arrangements, so that one near tie does not decide.
        needed, years = 2 / level, Years(known.index, scored)
        if own_split and years.arrangements < needed:
            years = Years(known.index, scored, parts=2)
        training_years = _count_years(known.index, fitted)
        if min(training_years, len(years.tested)) < FEWEST_YEARS or years.arrangements < needed:
            reason = (
                f"the record is too short to rule out chance (years: {training_years} for training, "
                f"{len(years.tested)} for testing, {len(years.pool)} in all)"
            )
            obstacles |= dict.fromkeys(keys, reason)
        if live.any():
            probe_sets.append(ProbeSet(known.loc[:, live], recorded, fitted, years, own_split))
    return probe_sets, obstacles


def _count_years(record: pd.Index, days: pd.Index) -> int:
    return len(Years(record, days).tested) if len(days) else 0


def _too_few_days(fitted: int, scored: int) -> str:
    return (
        f"it is known on only {fitted} days to fit a probe on and {scored} to score it on, and each needs "
        f"{FEWEST_DAYS}. A series that the training years lack needs {2 * FEWEST_YEARS} test years"
    )
