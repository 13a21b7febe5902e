"""The unit cube that calibration searches, and the parameters that its points stand for."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from hydroke_torch.errors import HydrokeError
from hydroke_torch.models.extensions import ADDED, SNOW
from hydroke_torch.models.model import Range, WaterBalanceModel, check_values


class SearchSpace:
    """The map from genes in [0, 1] to parameters, by which every candidate is valid. A range of one value is fixed.

        linear      low + (high - low) gene
        log         low (high / low)^gene
        near top    low + (high - low) (1 - (1 - gene)³)

    `at_most` and `shares_with` lower `high` for each candidate, by the value of the earlier parameter.
    """

    def __init__(self, model: WaterBalanceModel, ranges: Mapping[str, Range]) -> None:
        self.model, self.parameters = model, {**model.parameters, **ADDED}
        for name, (low, high) in ranges.items():
            check_values({name: [low, high]}, self.parameters)
            if low > high:
                raise HydrokeError(f"Give {name} bounds with the lower one first.")
        if ranges.keys() & set(SNOW):
            ranges = {name: ADDED[name].searched for name in SNOW} | dict(ranges)
        in_order = [name for name in self.parameters if name in ranges]
        self.ranges = {name: (float(ranges[name][0]), float(ranges[name][1])) for name in in_order}
        check_values({name: low for name, (low, _) in self.ranges.items()}, self.parameters)
        self.free = [name for name, (low, high) in self.ranges.items() if low < high]
        self._reachable = self._leaving_room()

    def _leaving_room(self) -> dict[str, Range]:
        """Each range, less the values that would leave a later parameter none."""
        ranges = dict(self.ranges)
        for name, (least, _) in self.ranges.items():
            parameter = self.parameters[name]
            if sharer := parameter.shares_with:
                low, high = ranges[sharer]
                ranges[sharer] = low, max(low, min(high, 1 - least))
            if ceiling := parameter.at_most:
                low, high = ranges[ceiling]
                if high < least:
                    raise HydrokeError(
                        f"{ceiling} must be at least {name}, or the slower store would be misnamed."
                    )
                ranges[ceiling] = max(low, least), high
        return ranges

    def including(self, names: Sequence[str]) -> "SearchSpace":
        """The same space, with `names` free as well."""
        return SearchSpace(self.model, {name: self.parameters[name].searched for name in names} | self.ranges)

    def decode(self, genes: Any) -> dict[str, Any]:
        """Parameters from an array or tensor whose last axis follows `free`."""
        lesser: Any = torch.minimum if isinstance(genes, torch.Tensor) else np.minimum
        zero = genes.sum(-1) * 0
        values: dict[str, Any] = {}
        for name, (low, high) in self._reachable.items():
            if name not in self.free:
                values[name] = zero + low
                continue
            gene, parameter = genes[..., self.free.index(name)], self.parameters[name]
            if parameter.shares_with:
                high = lesser(1 - values[parameter.shares_with], zero + high)
            if parameter.at_most:
                high = lesser(values[parameter.at_most], zero + high)
            if parameter.spacing == "near top":
                gene = 1 - (1 - gene) ** 3
            if parameter.spacing == "log":
                values[name] = low * (high / low) ** gene
            else:
                values[name] = low + (high - low) * gene
        return values

    def on_bounds(self, values: Mapping[str, float]) -> list[str]:
        """The free parameters within 0.1% of their range from one of its ends."""
        found = []
        for name in self.free:
            scale: Any = np.log if self.parameters[name].spacing == "log" else np.asarray
            ends, value = scale(self.ranges[name]), scale(values[name])
            if np.abs(ends - value).min() <= 1e-3 * np.ptp(ends):
                found.append(name)
        return found
