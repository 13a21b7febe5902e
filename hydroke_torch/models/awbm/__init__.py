"""The Australian Water Balance Model, as the library's `WaterBalanceModel`.

Its equations are with the differentiable `AWBM` in `module`. `kernels` has the same model, compiled.
"""

from collections.abc import Mapping

import pandas as pd
from torch import Tensor

from hydroke_torch.models.awbm.kernels import STORES, population_sums, run_awbm
from hydroke_torch.models.awbm.module import AWBM
from hydroke_torch.models.awbm.parameters import CLASSIC, OWN, SLOW_RECESSION, SPRING_FED_RECESSION
from hydroke_torch.models.model import FRACTION, SERIES, WaterBalanceModel


def _torch_flow(parameters: Mapping[str, Tensor], rain: Tensor, et: Tensor, temperature: Tensor) -> Tensor:
    return AWBM(**parameters)(rain, et, temperature).flow


def _contrasts(fits: pd.DataFrame) -> pd.DataFrame:
    """The baseflow index and the mean soil capacity, of the fits whose slow and quick stores are distinct."""
    distinct_stores = fits.bfi.between(0.1, 0.9) & (1 - fits.k_surface >= 3 * (1 - fits.k_base))
    fits = fits[distinct_stores]
    storage = fits.a1 * fits.c1 + fits.a2 * fits.c2 + (1 - fits.a1 - fits.a2) * fits.c3
    return pd.DataFrame({"baseflow": fits.bfi, "soil storage": storage})


AWBM_MODEL = WaterBalanceModel(
    name="awbm",
    title="AWBM",
    parameters=OWN,
    stores=STORES,
    series=SERIES,
    run=run_awbm,
    description="The Australian Water Balance Model has three soil stores that spill into a fast and a slow store.",
    extensions=("snow store", "ET factor"),
    classic_ranges={name: OWN[name].searched for name in CLASSIC} | {"k_base": FRACTION},
    population_sums=population_sums,
    torch_flow=_torch_flow,
    contrasts=_contrasts,
    slower_recession=("k_base", (SLOW_RECESSION, SPRING_FED_RECESSION)),
)
