"""What the probes measured about one series, before any rule is applied."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

LEAST_P = 1e-4
"""The least p-value that is given. A tail that is fitted to some dozens of controls says nothing finer."""


@dataclass(frozen=True)
class Probe:
    """How well one layer's units follow a series on test days. `_low` and `_high` end a 90% interval.

    Attributes:
        unit: The best match on training days, and `r` is its correlation.
        r2: That of the probe on all the units, and `p_years` is its swap test.
        forecast_r2: That of the forecast and the season alone, and `joint_r2` is with the units too.
        inputs_r2: With the network's inputs in place of units, as is `inputs_r`.
        smoothed_weather_r2: With the weather's fading means in their place.
    """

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
class LeadOverControls:
    """A trained network's `lead` over n untrained controls, and the lead's standard `error`.

    With z = artanh √R² for each probe, and m the median z of the controls:

        lead = (z of the trained network - m) / √(2 mean(max(z - m, 0)²))
        p = max(Φ(-lead), LEAST_P)        error = 2.2 / √n

    The divisor is the spread of the controls' upper half. A rank would let the one best control decide, and the lead
    rests on all of them. It is this project's own: see "The p-value" in docs/verdict.md.
    """

    lead: float
    error: float

    @classmethod
    def among(cls, trained_r2: np.ndarray, controls_r2: np.ndarray) -> list["LeadOverControls"]:
        """One for each series. `controls_r2` is (controls, series)."""
        trained, controls = (np.arctanh(np.sqrt(r2.clip(0, 1 - 1e-9))) for r2 in (trained_r2, controls_r2))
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
    """The same probes on untrained networks. Each R² and each lead is that of the harder of the two kinds.

    `gain` is the trained units' joint R², less the controls' median or the forecast's own R², whichever is higher.
    """

    count: int
    r_low: float
    r_high: float
    r2: float
    joint_r2: float
    gain: float
    alone: LeadOverControls
    beside_forecast: LeadOverControls


@dataclass(frozen=True)
class ProbeEvidence:
    """One layer of one network against one series. `cost` is the NSE lost without the best-matched unit."""

    probe: Probe
    controls: Controls | None
    cost: float
