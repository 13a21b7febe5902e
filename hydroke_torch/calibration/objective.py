"""What calibration minimises, for a population of parameter sets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hydroke_torch.basin.periods import runs
from hydroke_torch.errors import require_choice
from hydroke_torch.models.model import WaterBalanceModel
from hydroke_torch.models.population import one_by_one, pack_days

OBJECTIVES = {"sse": "SSE, (mm/day)²", "nse": "NSE", "kge": "KGE", "sqrt_sse": "SSE of √flow, mm/day"}
_TINY = 1e-30
"""Keeps the gradient of a square root finite at zero."""
_HOPELESS = 1e300
"""The loss of a candidate whose run is not finite."""


class Objective:
    """A loss, lower being better, over the days on which `observed` is not NaN.

    With simulated flow s and observed flow o, and NSE and KGE as in `metrics.skill`:

        sse         Σ(s - o)², as in Vidyarthi & Jain (2023)
        sqrt_sse    Σ(√s - √o)², which gives low flows more weight
        nse         1 - NSE
        kge         1 - KGE

    Each follows from four sums, Σ(s - o)², Σs, Σs² and Σso, so a model need not keep a generation's flows.
    """

    def __init__(
        self, model: WaterBalanceModel, name: str, forcing: pd.DataFrame, observed: pd.Series
    ) -> None:
        require_choice("objective", name, OBJECTIVES)
        self.model, self.name = model, name
        self._sums = model.population_sums or one_by_one(model)
        target = observed.reindex(forcing.index).to_numpy()
        target = np.sqrt(target) if name == "sqrt_sse" else target
        scored = ~np.isnan(target)
        self.count, self.mean, self.variance = int(scored.sum()), np.nanmean(target), np.nanvar(target)
        weather = forcing.reindex(columns=["rain", "et", "temperature"]).to_numpy()
        table = np.nan_to_num(np.column_stack([weather, target, scored])).T
        stretches = [
            table[:, start : start + np.flatnonzero(scored[start:stop])[-1] + 1]
            for start, stop in runs(forcing["rain"].notna().to_numpy())
            if scored[start:stop].any()
        ]
        self._days = pack_days(stretches)
        self._stretches = [torch.tensor(stretch.copy()) for stretch in stretches]

    def of_population(self, population: Mapping[str, np.ndarray]) -> np.ndarray:
        """Each candidate's loss. It runs on the CPU, since each generation waits for the last and takes under a millisecond."""
        root, moments = self.name == "sqrt_sse", self.name == "kge"
        losses = self._loss(*self._sums(population, self._days, root, moments))
        return np.fmin(losses, _HOPELESS)

    def through_module(self, parameters: Mapping[str, Tensor]) -> Tensor:
        """The same loss with gradients."""
        assert self.model.torch_flow is not None
        sums = []
        for rain, et, temperature, target, scored in self._stretches:
            flow = self.model.torch_flow(parameters, rain, et, temperature)
            if self.name == "sqrt_sse":
                flow = flow.clamp(min=_TINY).sqrt()
            flow = scored * flow
            sums.append(torch.stack([(flow - target) ** 2, flow, flow**2, flow * target]).sum(-1))
        return self._loss(*torch.stack(sums).sum(0))

    @property
    def loss_of_no_skill(self) -> float:
        """The loss at an NSE or KGE of zero."""
        return 1.0 if self.name in ("nse", "kge") else self.count * self.variance

    def score(self, loss: Any) -> Any:
        """A loss as the figure that a hydrologist knows."""
        return 1 - loss if self.name in ("nse", "kge") else loss

    def _loss(self, sse: Any, total: Any, squares: Any, products: Any) -> Any:
        if self.name == "nse":
            return sse / (self.count * self.variance)
        if self.name != "kge":
            return sse
        mean = total / self.count
        variance = abs(squares / self.count - mean**2) + _TINY
        r = (products / self.count - mean * self.mean) / (variance * self.variance) ** 0.5
        spread = (variance / self.variance) ** 0.5
        return ((r - 1) ** 2 + (spread - 1) ** 2 + (mean / self.mean - 1) ** 2 + _TINY) ** 0.5
