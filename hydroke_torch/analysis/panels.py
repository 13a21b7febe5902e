"""Probing series that are known on the same days, from trained and untrained units."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hydroke_torch.analysis.correlation import varies
from hydroke_torch.analysis.evidence import Controls, Probe, Standing
from hydroke_torch.analysis.probes import Prober
from hydroke_torch.analysis.subject import Subject
from hydroke_torch.analysis.years import DRAWS, YEAR, Years
from hydroke_torch.instrument.hooks import Units

FEWEST_YEARS, FEWEST_DAYS = 2, 60
CONTROL_KINDS = ("fresh", "matched")

Key = tuple[str, str]
"""A yardstick and one of its components."""


@dataclass(frozen=True, eq=False)
class ControlScores:
    """Each is (controls, series)."""

    r: np.ndarray
    r2: np.ndarray
    joint_r2: np.ndarray


@dataclass(frozen=True, eq=False)
class Probed:
    """One layer of one network: a probe for each series, and the probes' `estimates` on the scored days."""

    probes: dict[Key, Probe]
    estimates: pd.DataFrame


class Panel:
    """Probes for `series` are fitted on the days `fitted`, and scored on the `years.test`."""

    def __init__(
        self, series: pd.DataFrame, subject: Subject, fitted: pd.Index, years: Years, own_split: bool
    ) -> None:
        self.series, self.subject, self.years, self.own_split = series, subject, years, own_split
        days = fitted.append(years.test)
        rows = subject.dates.get_indexer(days)
        device = next(iter(subject.trained[0].layers.values())).device
        self.rows = torch.tensor(rows, device=device)
        forecasts = [one.forecast[rows] for one in subject.trained if one.forecast is not None]
        self.prober = Prober(series.loc[days], len(fitted), forecasts, device)
        self._controls: dict[tuple[int, str, str], list[Tensor]] = defaultdict(list)

    def _arranged(self, tables: Sequence[Tensor]) -> Tensor:
        """(tables, units, days) in float64."""
        if len(tables) == 1:  # a wide one, which is slow to turn
            return tables[0].index_select(0, self.rows).double().T[None]
        arranged = self.rows.new_empty(len(tables), tables[0].shape[1], len(self.rows), dtype=torch.float64)
        for place, table in zip(arranged, tables, strict=True):
            place.copy_(table.index_select(0, self.rows).T)
        return arranged

    def _plain_scores(self, table: pd.DataFrame | None) -> tuple[np.ndarray, np.ndarray]:
        """The best |r| and the R² that a table gives in place of units."""
        if table is None:
            return (np.full(self.series.shape[1], np.nan),) * 2
        values = torch.tensor(
            table.reindex(self.subject.dates).to_numpy(float).copy(), device=self.rows.device
        )
        scores = self.prober.score(self._arranged([values]))
        return _first(scores.r.abs()), _first(scores.r2)

    def probe(
        self, smoothed_weather: pd.DataFrame | None, level: float, random: np.random.Generator
    ) -> dict[tuple[int, str], Probed]:
        """For each network and layer."""
        prober, trained = self.prober, self.subject.trained
        swaps = self.years.swaps(random, max(DRAWS, int(20 / level)))
        swap_test = self.years.swap_test(self.series.to_numpy().T, swaps)
        inputs_r, inputs_r2 = self._plain_scores(self.subject.inputs)
        shared = {
            "inputs_r": inputs_r,
            "inputs_r2": inputs_r2,
            "smoothed_weather_r2": self._plain_scores(smoothed_weather)[1],
        }
        actual, unknown = prober.test_series.cpu().numpy(), np.full(self.series.shape[1], np.nan)
        no_units = prober.test_series.new_zeros(1, 1, len(self.rows))
        found = {}
        for seed, network in enumerate(trained):
            own = [] if network.forecast is None else [seed]
            forecast_r2 = _first(prober.score(no_units, own).joint_r2[0]) if own else unknown
            for layer, values in network.layers.items():
                units = self._arranged([values])
                scores = prober.score(units, own)
                r, best = _first(scores.r), _first(scores.unit)
                predicted = prober.predict(units[0], scores.weights[0]).cpu().numpy()
                tested = units[0, scores.unit[0], prober.train_days :].cpu().numpy()
                figures = {
                    **shared,
                    **self.years.intervals(actual, predicted, tested, random),
                    "r": r,
                    "r2": _first(scores.r2),
                    "p_years": swap_test(predicted),
                    "forecast_r2": forecast_r2,
                    "joint_r2": _first(scores.joint_r2[0]) if own else unknown,
                }
                probes = {
                    key: Probe(
                        unit="" if np.isnan(r[n]) else network.names[layer][best[n]],
                        **{name: values[n] for name, values in figures.items()},
                    )
                    for n, key in enumerate(self.series)
                }
                estimates = pd.DataFrame(
                    predicted.T * prober.spread + prober.mean, self.years.test, self.series.columns
                )
                found[seed, layer] = Probed(probes, estimates)
        return found

    def add_controls(self, kind: str, batch: Sequence[Units], seeds: Sequence[int]) -> None:
        """Probe untrained units, beside the forecasts of the trained networks `seeds`."""
        for layer in batch[0]:
            scores = self.prober.score(self._arranged([control[layer] for control in batch]), seeds)
            for seed, joint_r2 in zip(seeds, scores.joint_r2, strict=True):
                self._controls[seed, layer, kind].append(torch.stack([scores.r.abs(), scores.r2, joint_r2]))

    def control_scores(self, seeds: Sequence[int], layer: str, kind: str) -> ControlScores | None:
        parts = [part for seed in seeds for part in self._controls[seed, layer, kind]]
        return ControlScores(*np.nan_to_num(torch.cat(parts, 1).cpu().numpy())) if parts else None

    def against_controls(self, seed: int, layer: str, probes: dict[Key, Probe]) -> dict[Key, Controls]:
        kinds = [scores for kind in CONTROL_KINDS if (scores := self.control_scores([seed], layer, kind))]
        if not kinds:
            return {}
        r_low, r_high = np.quantile(np.concatenate([kind.r for kind in kinds]), (0.05, 0.95), axis=0)
        typical_r2 = np.max([np.median(kind.r2, axis=0) for kind in kinds], axis=0)
        typical_joint = np.max([np.median(kind.joint_r2, axis=0) for kind in kinds], axis=0)
        alone = [Standing.among(np.array([one.r2 for one in probes.values()]), kind.r2) for kind in kinds]
        joint = [
            Standing.among(np.array([one.joint_r2 for one in probes.values()]), kind.joint_r2)
            for kind in kinds
        ]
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


def _hardest(standings: list[Standing]) -> Standing:
    return min(standings, key=lambda standing: standing.lead)


def make_panels(
    series: pd.DataFrame, subject: Subject, train: pd.Index, test: pd.Index, level: float
) -> tuple[list[Panel], dict[Key, str]]:
    """Group the series by the days on which they are known, and say why any cannot be judged."""
    groups: dict[bytes, list[Key]] = defaultdict(list)
    for key, values in series.items():
        groups[values.notna().to_numpy().tobytes()].append(key)
    panels = []
    obstacles: dict[Key, str] = {}
    for keys in groups.values():
        known = series[keys].dropna()
        fitted, scored = train.intersection(known.index), test.intersection(known.index)
        own_split = _count_years(known.index, fitted) < FEWEST_YEARS <= _count_years(known.index, scored) // 2
        if own_split:
            earlier = (scored - scored[0]).days < YEAR * (_count_years(known.index, scored) // 2) - 1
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
            panels.append(Panel(known.loc[:, live], subject, fitted, years, own_split))
    return panels, obstacles


def _count_years(record: pd.Index, days: pd.Index) -> int:
    return len(Years(record, days).tested) if len(days) else 0


def _too_few_days(fitted: int, scored: int) -> str:
    return (
        f"it is known on only {fitted} days to fit a probe on and {scored} to score it on, and each needs "
        f"{FEWEST_DAYS}. A series that the training years lack needs {2 * FEWEST_YEARS} test years"
    )
