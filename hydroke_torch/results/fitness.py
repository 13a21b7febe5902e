"""What a model is fit for: its errors in what engineers design with, beside the laws that it breaks."""

from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from hydroke_torch.laws.rules import LAWS
from hydroke_torch.metrics import design_errors
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.physics import Physics


def law_marks(laws: pd.DataFrame | None, model: str, among: Collection[str] = LAWS) -> dict[str, Any]:
    """How many of those laws a model was tested on, and the ones that it breaks, with blanks between them.

    `laws` is a table of laws in which it is called `model`, or None if they were not checked.
    """
    if laws is None:
        return {"laws_tested": 0, "broken_laws": ""}
    tested = laws[(laws["model"] == model) & laws["law"].isin(among)].dropna(subset="holds")
    return {"laws_tested": len(tested), "broken_laws": " ".join(tested["law"][~tested["holds"].astype(bool)])}


def fitness_row(
    observed: pd.Series, flow: pd.Series, laws: pd.DataFrame | None, model: str, given_past_flow: bool
) -> dict[str, Any]:
    return design_errors(observed, flow) | {"given_past_flow": given_past_flow} | law_marks(laws, model)


def fitness_table(
    series: pd.DataFrame, calibrations: Sequence[Calibration], laws: Physics | None, takes_past_flow: bool
) -> pd.DataFrame:
    """A row for the network and each water-balance model, on the test days of the `series`."""
    days, table = series[series["period"] == "test"], laws.table if laws else None
    titles = {"network": "Network"} | {one.model.name: one.model.title for one in calibrations}
    return pd.DataFrame(
        {"model": title}
        | fitness_row(days["observed"], days[name], table, name, name == "network" and takes_past_flow)
        for name, title in titles.items()
    )
