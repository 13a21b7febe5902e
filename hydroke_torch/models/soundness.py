"""Whether a fitted model's stores, and its split of the flow, mean anything."""

import pandas as pd

from hydroke_torch.models.model import WaterBalanceModel

SMALLEST_SHARE = 0.03
LEAST_RELEASED = 0.75
PROPORTIONAL = 0.98
LEAST_STORE_MM = 1.0


def absent_stores(title: str, simulation: pd.DataFrame) -> dict[str, str]:
    """The components whose store the fit has all but removed, each with a clause that says so."""
    names = {"soil_moisture": "soil", "snowpack": "snow"}
    return {
        component: f"{title} has no {names[component]} to speak of, as that store never holds {LEAST_STORE_MM:g} mm"
        for component, most in simulation.filter(names).max().items()
        if most < LEAST_STORE_MM
    }


def only_fills(simulation: pd.DataFrame) -> str | None:
    """A clause if the slow store is a hidden way to lose water, or None if it releases what enters it."""
    if "excess" not in simulation:
        return None
    released = simulation["baseflow"].sum()
    entered = simulation["excess"].sum() - simulation["surface_flow"].sum()
    if released < LEAST_RELEASED * entered:
        return f"the slow store keeps filling, and releases only {released / entered:.0%} of what enters it"
    return None


def degenerate_split(model: WaterBalanceModel, simulation: pd.DataFrame) -> str | None:
    """Why surface flow and baseflow are not two distinct things, or None if they are."""
    if not (model.splits_flow and {"surface_flow", "baseflow"} <= set(simulation)):
        return None
    surface, base = simulation["surface_flow"], simulation["baseflow"]
    total = surface.sum() + base.sum()
    if total <= 0:
        return "the model gives no flow"
    for name, part in (("surface flow", surface), ("baseflow", base)):
        if part.sum() < SMALLEST_SHARE * total:
            return f"{name} is only {part.sum() / total:.1%} of the flow"
    if fault := only_fills(simulation):
        return fault
    if (r := surface.corr(base)) > PROPORTIONAL:
        return f"surface flow and baseflow are nearly proportional (r = {r:.3f})"
    return None
