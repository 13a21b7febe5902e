"""Networks judged against components."""

from dataclasses import dataclass

import pandas as pd

from hydroke_torch.analysis.findings import Findings
from hydroke_torch.data.periods import Period
from hydroke_torch.study.run import Run


@dataclass(frozen=True, eq=False, repr=False)
class Examination(Run):
    """The verdicts and their `findings`. The tables of units describe the network numbered `shown`.

    `correlations` are for test days, and `sensitivities` for training days.
    """

    name: str
    train: Period
    test: Period
    findings: Findings
    shown: int
    activations: pd.DataFrame
    correlations: pd.DataFrame
    sensitivities: pd.DataFrame | None
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"Examination({self.name!r}, {dict(self.verdicts[['component', 'verdict']].to_numpy())})"

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each `component`, with its `verdict`, the `reason` and the figures behind it."""
        return self.findings.verdicts
