"""What was measured about each component, before any rule is applied."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from hydroke_torch.metrics import interval
from hydroke_torch.stores.measuring import Measurement

MAIN, INPUT = "main", "input"
"""The yardstick whose verdicts count, and the inputs, which are probed but not judged."""
STORE_OF = {"baseflow": "slow", "soil_moisture": "soil", "snowpack": "snow"}
"""The components that stand for a store."""
LEAST_P = 1e-4
"""A tail that is fitted to some dozens of controls says nothing finer."""


@dataclass(frozen=True)
class Probe:
    """How well one layer's units follow a series on test days. `unit` is the best match on training days."""

    unit: str
    r: float
    r_low: float
    r_high: float
    r2: float
    r2_low: float
    r2_high: float
    p_years: float
    forecast_r2: float
    joint_r2: float
    inputs_r: float
    inputs_r2: float
    smoothed_weather_r2: float


@dataclass(frozen=True)
class Standing:
    """A trained network's `lead` over its controls, in spreads of their upper half, and the lead's standard `error`.

    A rank would let the one best control decide. The lead rests on all of them.
    """

    lead: float
    error: float

    @classmethod
    def among(cls, trained_r2: np.ndarray, controls_r2: np.ndarray) -> list["Standing"]:
        """One for each series. `controls_r2` is (controls, series)."""
        trained, controls = (
            np.arctanh(np.sqrt(np.clip(r2, 0, 1 - 1e-9))) for r2 in (trained_r2, controls_r2)
        )
        middle = np.median(controls, axis=0)
        spread = np.sqrt(2 * np.mean(np.maximum(controls - middle, 0) ** 2, axis=0))
        # The error is that of a normal sample's, at a lead near the usual thresholds.
        error = 2.2 / len(controls) ** 0.5
        return [cls(lead, error) for lead in ((trained - middle) / spread.clip(1e-3)).tolist()]

    @property
    def p(self) -> float:
        return max(float(ndtr(-self.lead)), LEAST_P)


@dataclass(frozen=True)
class Controls:
    """The same probes on untrained networks. Each standing is against the harder of the two kinds."""

    count: int
    r_low: float
    r_high: float
    r2: float
    joint_r2: float
    gain: float
    alone: Standing
    beside_forecast: Standing


@dataclass(frozen=True)
class Evidence:
    """One layer of one network against one series. `cost` is the NSE lost without the best-matched unit."""

    probe: Probe
    controls: Controls | None
    cost: float


@dataclass(frozen=True)
class Fit:
    """An NSE that must reach `least` for a verdict to mean anything."""

    who: str
    period: str
    nse: float
    least: float


@dataclass(frozen=True)
class StormEvidence:
    """One store's experiment on the `network`, and on the `yardstick` if that is a model, which has the `title`."""

    storm_mm: float
    network: Measurement
    yardstick: Measurement | None = None
    title: str = ""

    @property
    def yardstick_effect(self) -> float:
        return self.yardstick.effect if self.yardstick else np.nan

    def reproduced(self, effect: float) -> float:
        """An effect over the yardstick's, if the store is present there."""
        return effect / self.yardstick.effect if self.yardstick and self.yardstick.present else np.nan

    @property
    def reproduced_interval(self) -> tuple[float, float]:
        """From the same draws of years for both."""
        if not (self.yardstick and self.yardstick.present and self.network.seeds_tested):
            return np.nan, np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            return interval(self.network.draws / self.yardstick.draws)


@dataclass(frozen=True)
class Case:
    """Everything about one component of one yardstick. `layers` has one `Evidence` for each network.

    An `obstacle` or a poor fit rules out the probes' words. Only a store has a `storm`, and only beside a calibration.
    """

    yardstick: str
    component: str
    layers: Mapping[str, tuple[Evidence, ...]]
    fits: tuple[Fit, ...] = ()
    obstacle: str | None = None
    storm: StormEvidence | None = None
    probed_within_test_years: bool = False
