"""What the rest of the library knows of a water-balance model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

StoreKind = Literal["soil", "slow", "quick", "snow"]

COMPONENTS = ("surface_flow", "baseflow", "excess", "soil_moisture", "snowpack")


@dataclass(frozen=True)
class Parameter:
    """Calibration looks within `searched`. A user may fix or bound it anywhere within `valid`."""

    meaning: str
    default: float
    searched: tuple[float, float]
    valid: tuple[float, float]


@dataclass(frozen=True, eq=False)
class WaterBalanceModel:
    """`run(parameters, water, et, stores)` steps through the days from the contents `stores`.

    It returns (days, series + stores): each day's `series`, of which the first is the flow, and then the
    contents at its end. `stores` gives each content's kind. The snow store is added from outside.
    """

    name: str
    title: str
    parameters: Mapping[str, Parameter]
    stores: tuple[StoreKind, ...]
    series: tuple[str, ...]
    run: Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
