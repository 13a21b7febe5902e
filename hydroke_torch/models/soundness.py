"""Whether a fitted model's split of the flow means anything."""

import pandas as pd

SMALLEST_SHARE = 0.03
LEAST_RELEASED = 0.75
PROPORTIONAL = 0.98


def degenerate_split(simulation: pd.DataFrame) -> str | None:
    """Why surface flow and baseflow are not two distinct things, or None if they are."""
    surface, base = simulation["surface_flow"], simulation["baseflow"]
    total = surface.sum() + base.sum()
    if total <= 0:
        return "AWBM gives no flow"
    for name, part in (("surface flow", surface), ("baseflow", base)):
        if part.sum() < SMALLEST_SHARE * total:
            return f"{name} is only {part.sum() / total:.1%} of AWBM's flow"
    inflow = simulation["excess"].sum() - surface.sum()
    if base.sum() < LEAST_RELEASED * inflow:
        return (
            f"AWBM's slow store keeps filling, and releases only {base.sum() / inflow:.0%} of what enters it"
        )
    if (r := surface.corr(base)) > PROPORTIONAL:
        return f"AWBM's surface flow and baseflow are nearly proportional (r = {r:.3f})"
    return None
