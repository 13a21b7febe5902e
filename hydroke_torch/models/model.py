"""What a water-balance model declares: its parameters, its stores and how it runs."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from hydroke_torch.errors import HydrokeError, require_choice, require_within

Range = tuple[float, float]

SERIES = ("flow", "surface_flow", "baseflow", "excess", "soil_moisture", "actual_et")
"""What the built-in models give for each day."""
COMPONENTS = ("surface_flow", "baseflow", "excess", "soil_moisture", "snowpack")
FRACTION, POSITIVE = (0.0, 1.0), (0.0, math.inf)
_ADDED_NAMES = ("et_factor", "snow_threshold", "melt_factor", "score")
_RECORD_NAMES = ("date", "period", "record", "rain", "et", "observed", "filled")
_TAKEN_NAMES = (*_RECORD_NAMES, *COMPONENTS, "model", "network", "persistence", "linear")


@dataclass(frozen=True)
class Parameter:
    """One parameter of a water-balance model.

    Args:
        meaning: What it is, with its unit, for the report.
        default: Its value where it is neither searched nor fixed.
        searched: The range in which calibration looks.
        valid: The range in which a user may fix or bound it. By default, `searched`.
        spacing: How the search spreads over the range: "linear", "log", or "near top" for a recession.
        at_most: The name of an earlier parameter that this one never exceeds.
        shares_with: The name of an earlier parameter with which it adds up to 1 at most.

    Example:
        >>> hk.Parameter("soil capacity, mm", 100, (10, 1000), spacing="log")
    """

    meaning: str
    default: float
    searched: Range
    valid: Range | None = None
    spacing: Literal["linear", "log", "near top"] = "linear"
    at_most: str | None = None
    shares_with: str | None = None

    def __post_init__(self) -> None:
        require_choice("spacing", self.spacing, ("linear", "log", "near top"))
        low, high = self.searched
        if not -math.inf < low <= high < math.inf or (self.spacing == "log" and self.limits[0] <= 0):
            raise HydrokeError(
                f"{self.searched} is no range to search: it must rise, and lie above 0 for a log scale."
            )

    @property
    def limits(self) -> Range:
        return self.valid or self.searched


@dataclass(frozen=True, eq=False)
class WaterBalanceModel:
    """A daily model that turns water and evaporative demand into flow. The library adds the snow store.

    Args:
        name: Its column in the results, in lower case.
        title: Its name in reports.
        parameters: By name, in the order in which `run` gets their values.
        stores: A name for each number in its state, such as "soil".
        series: What `run` gives for each day. The first is "flow". Those named "surface_flow", "baseflow",
            "excess" or "soil_moisture" are judged. "baseflow" stands for the slow stores, and "soil_moisture"
            for the soil.
        run: `run(parameters, water, et, stores)` takes four arrays: the parameters' values, each day's water and
            demand in mm, and the stores' contents at the start. It returns (days, series + stores): the series,
            then the contents at the end of each day. Compile it with numba, or calibration will be slow.
        description: A sentence for the report.
        splits_flow: Whether a fit is checked for a degenerate split into surface flow and baseflow.
        extensions: Which of "snow store" and "ET factor" calibration tries.
        classic_ranges: The parameters and ranges of `--classic`, where they are not simply all of them.
        population_sums: A faster way to score a whole generation than calling `run` for each candidate.
        torch_flow: `torch_flow(parameters, rain, et, temperature)`, if it is differentiable.
        contrasts: From a table of nearly equal fits, the figures whose extremes are worth judging against too.
        slower_recession: The name of the slow store's recession, and a range above its own. That is searched if
            a fit stops at the top of its own. It needs the series "surface_flow", "baseflow" and "excess".

    Example:
        >>> tank = hk.WaterBalanceModel(
        ...     name="tank",
        ...     title="Tank",
        ...     parameters={"rate": hk.Parameter("share that leaves each day", 0.1, (0.01, 1))},
        ...     stores=("slow",),
        ...     series=("flow", "baseflow"),
        ...     run=run_tank,  # docs/models.md shows how to write it
        ... )
        >>> hk.calibrate(basin, model=tank)
    """

    name: str
    title: str
    parameters: Mapping[str, Parameter]
    stores: tuple[str, ...]
    series: tuple[str, ...]
    run: Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    description: str = ""
    splits_flow: bool = True
    extensions: tuple[str, ...] = ("snow store",)
    classic_ranges: Mapping[str, Range] = field(default_factory=dict)
    population_sums: Callable[[Mapping[str, np.ndarray], np.ndarray, bool, bool], np.ndarray] | None = None
    torch_flow: Callable[..., Any] | None = None
    contrasts: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    slower_recession: tuple[str, Range] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", self.name) or self.name in _TAKEN_NAMES:
            raise HydrokeError(
                f"A model cannot be named {self.name!r}. Use a lower-case word that no result column has."
            )
        for name in self.extensions:
            require_choice("extension", name, ("snow store", "ET factor"))
        earlier: list[str] = []
        for name, parameter in self.parameters.items():
            if not isinstance(parameter, Parameter) or name in _ADDED_NAMES:
                raise HydrokeError(
                    f"{name!r} must be an hk.Parameter, and not named {', '.join(_ADDED_NAMES)}."
                )
            for other in filter(None, (parameter.at_most, parameter.shares_with)):
                require_choice(f"parameter before {name}", other, earlier)
            earlier.append(name)
        if self.slower_recession:
            require_choice("recession", self.slower_recession[0], self.parameters)
            if not {"surface_flow", "baseflow", "excess"} <= set(self.series):
                raise HydrokeError("slower_recession needs the series surface_flow, baseflow and excess.")
        if tuple(self.series[:1]) != ("flow",):
            raise HydrokeError(f"The first of {self.title}'s series must be 'flow'.")

    def __repr__(self) -> str:
        return f"WaterBalanceModel({self.name!r}, parameters {', '.join(self.parameters)})"

    def values_of(self, parameters: Mapping[str, Any]) -> np.ndarray:
        """The model's own parameters in their order, on the first axis."""
        own = [parameters.get(name, parameter.default) for name, parameter in self.parameters.items()]
        return np.array(np.broadcast_arrays(*own), dtype=float)


def check_values(values: Mapping[str, Any], parameters: Mapping[str, Parameter]) -> None:
    """Refuse numbers or arrays that `parameters` do not allow."""
    for name, value in values.items():
        require_choice("parameter", name, parameters)
        for extreme in (np.min(value), np.max(value)):
            require_within(name, float(extreme), *parameters[name].limits)
        if not np.isfinite(value).all():
            raise HydrokeError(f"{name} must be finite.")
        other = parameters[name].shares_with
        if other and other in values and np.max(np.add(value, values[other])) > 1 + 1e-6:
            raise HydrokeError(f"{other} + {name} must not exceed 1: they are shares of one whole.")
