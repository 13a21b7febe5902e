"""The tables that a verdict comes with."""

from dataclasses import dataclass, field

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
        estimates: Each component beside the probe's estimate of it, on the scored days.
        saved_tables: By name, an earlier release's tables of a test that is no longer made.
    """

    verdicts: pd.DataFrame
    evidence: pd.DataFrame
    yardsticks: pd.DataFrame
    controls: pd.DataFrame | None
    roles: pd.DataFrame | None
    control_count: int
    intervention: str
    carriers: pd.DataFrame | None
    estimates: pd.DataFrame | None
    saved_tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def role_recurrence(self) -> pd.DataFrame | None:
        return None if self.roles is None else role_recurrence(self.roles)
