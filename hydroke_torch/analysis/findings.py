"""The tables that a verdict comes with."""

from dataclasses import dataclass

import pandas as pd

from hydroke_torch.analysis.ablation import role_recurrence


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """docs/reference.md lists each table's columns. A table is None where its test was not run.

    Attributes:
        verdicts: A row for each component.
        evidence: A row for each component, yardstick, layer and seed.
        yardsticks: The verdicts again, with other estimates of the components.
        controls: Quantiles of the untrained networks' scores.
        roles: What the flow loses without each unit.
        control_count: The most untrained networks of one kind that any seed was set against.
        intervention: How a unit was taken out.
        carriers: The part of each store's effect that each unit carries.
        responses: For each pair of days, the network's response beside each store's.
        estimates: Each component beside the probe's estimate of it, on the scored days.
    """

    verdicts: pd.DataFrame
    evidence: pd.DataFrame
    yardsticks: pd.DataFrame
    controls: pd.DataFrame | None
    roles: pd.DataFrame | None
    control_count: int
    intervention: str
    carriers: pd.DataFrame | None
    responses: pd.DataFrame | None
    estimates: pd.DataFrame | None

    @property
    def role_recurrence(self) -> pd.DataFrame | None:
        return None if self.roles is None else role_recurrence(self.roles)
