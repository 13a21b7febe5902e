"""GR4J (Perrin, Michel & Andréassian 2003)."""

from functools import partial

from hydroke_torch.models.gr4j.kernels import LONGEST_X4, SERIES, STORES, population_flows, run_gr4j
from hydroke_torch.models.model import Parameter, WaterBalanceModel
from hydroke_torch.models.population import sums_through

_PARAMETERS = {
    "x1": Parameter("capacity of the production store, mm", 350.0, (7.0, 3000.0), (1.0, 1e5), "log"),
    "x2": Parameter("groundwater exchange, mm/day", 0.0, (-15.0, 8.0), (-100.0, 100.0)),
    "x3": Parameter("capacity of the routing store, mm", 90.0, (1.0, 1100.0), (0.1, 1e5), "log"),
    "x4": Parameter("time base of the unit hydrographs, days", 1.7, (0.5, LONGEST_X4)),
}

GR4J = WaterBalanceModel(
    name="gr4j",
    title="GR4J",
    parameters=_PARAMETERS,
    stores=STORES,
    series=SERIES,
    run=run_gr4j,
    description=(
        "GR4J has a production store, which stands for the soil, and a routing store, the nearest thing it has to a "
        "slow store. That store's outflow is shown as baseflow, although it carries most of each flood too. "
        "The exchange adds or removes water."
    ),
    splits_flow=False,
    population_sums=partial(sums_through, population_flows, _PARAMETERS),
)
