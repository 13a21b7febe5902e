"""AWBM's parameters, their ranges, and the unit cube that calibration searches."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from hydroke_torch.errors import HydrokeError, require_choice, require_within
from hydroke_torch.models.model import Parameter
from hydroke_torch.models.snow import SNOW, SNOW_PARAMETERS

MAX_DELAY = 5

_FRACTION, _POSITIVE = (0.0, 1.0), (0.0, math.inf)
PARAMETERS = {
    "a1": Parameter("share of the basin in store 1", 0.134, _FRACTION, _FRACTION),
    "a2": Parameter("share of the basin in store 2", 0.433, _FRACTION, _FRACTION),
    "c1": Parameter("capacity of store 1, mm", 7.0, (0.0, 50.0), _POSITIVE),
    "c2": Parameter("capacity of store 2, mm", 70.0, (0.0, 200.0), _POSITIVE),
    "c3": Parameter("capacity of store 3, mm", 150.0, (0.0, 500.0), _POSITIVE),
    "bfi": Parameter("share of the excess that becomes baseflow", 0.35, _FRACTION, _FRACTION),
    "k_base": Parameter("daily recession of baseflow", 0.95, _FRACTION, _FRACTION),
    "k_surface": Parameter("daily recession of surface flow", 0.35, _FRACTION, _FRACTION),
    "delay": Parameter("travel time to the gauge, days", 0.0, (0.0, MAX_DELAY), (0.0, MAX_DELAY)),
    "et_factor": Parameter("multiplier of evaporation", 1.0, (0.5, 2.0), _POSITIVE),
    **SNOW_PARAMETERS,
}
CLASSIC = tuple(PARAMETERS)[:8]


def check_values(values: Mapping[str, Any]) -> None:
    """Refuse numbers or arrays that are no AWBM."""
    for name, value in values.items():
        require_choice("AWBM parameter", name, PARAMETERS)
        for extreme in (np.min(value), np.max(value)):
            require_within(name, float(extreme), *PARAMETERS[name].valid)
        if not np.isfinite(value).all():
            raise HydrokeError(f"{name} must be finite.")
    if np.max(np.add(values.get("a1", 0), values.get("a2", 0))) > 1 + 1e-6:
        raise HydrokeError("a1 + a2 must not exceed 1: they are shares of the basin.")


class SearchSpace:
    """Maps genes in [0, 1] to parameters, so that every candidate is a valid AWBM.

    a2 is a share of what a1 leaves. k_surface stays at or below k_base, since swapping the two
    routing stores gives the same flow with surface flow and baseflow misnamed.
    """

    def __init__(
        self, names: Sequence[str], fixed: Mapping[str, float], bounds: Mapping[str, Sequence[float]]
    ) -> None:
        check_values(fixed)
        for name, (low, high) in bounds.items():
            check_values({name: [low, high]})
            if low > high or name in fixed:
                raise HydrokeError(f"Give {name} either a fixed value or bounds with the lower one first.")
        wanted = {*names, *fixed, *bounds}
        if wanted & set(SNOW):
            wanted |= set(SNOW)
        self.ranges = {name: PARAMETERS[name].searched for name in PARAMETERS if name in wanted}
        self.ranges |= {name: (float(low), float(high)) for name, (low, high) in bounds.items()}
        self.ranges |= {name: (float(value), float(value)) for name, value in fixed.items()}
        check_values({name: self.ranges[name][0] for name in ("a1", "a2")})
        if self.ranges["k_base"][1] < self.ranges["k_surface"][0]:
            raise HydrokeError("k_base must be at least k_surface: baseflow is the slower of the two.")
        self.free = [name for name, (low, high) in self.ranges.items() if low < high]

    def including(self, names: Sequence[str]) -> "SearchSpace":
        """The same space, with `names` free as well."""
        return SearchSpace(names, {}, self.ranges)

    def decode(self, genes: Any) -> dict[str, Any]:
        """Parameters from an array or tensor whose last axis follows `free`."""
        lesser: Any = torch.minimum if isinstance(genes, torch.Tensor) else np.minimum
        zero = genes.sum(-1) * 0
        values: dict[str, Any] = {}
        for name, (low, high) in self.ranges.items():
            if name not in self.free:
                values[name] = zero + low
                continue
            gene = genes[..., self.free.index(name)]
            if name == "a1":
                high = max(low, min(high, 1 - self.ranges["a2"][0]))
            elif name == "a2":
                high = lesser(1 - values["a1"], zero + high)
            elif name == "k_base":
                low = max(low, self.ranges["k_surface"][0])
                gene = 1 - (1 - gene) ** 3  # real recessions crowd just below 1
            elif name == "k_surface":
                high = lesser(values["k_base"], zero + high)
            values[name] = low + (high - low) * gene
        return values

    def on_bounds(self, values: Mapping[str, float]) -> list[str]:
        """The free parameters within 0.1% of their range from one of its ends."""
        return [
            name
            for name in self.free
            if min(abs(values[name] - end) for end in self.ranges[name]) <= 1e-3 * np.ptp(self.ranges[name])
        ]
