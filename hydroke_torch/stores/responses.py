"""What an added storm does to a simulator's flow. Nothing is judged here."""

from dataclasses import dataclass

import numpy as np

from hydroke_torch.simulators.scenario import Flows
from hydroke_torch.stores.trials import WAIT_DAYS

STORES = ("slow", "soil", "snow")
LATE_AFTER_DAYS = 35
_RUNS = {"slow": ((2, 0), (0, 0)), "soil": ((3, 2), (1, 0)), "snow": ((3, 2), (1, 0))}
"""Of a trial's four runs, those with and without the storm: for the `added` flow, and for the `compared`."""


@dataclass(frozen=True, eq=False)
class Response:
    """The flow that a storm adds, in mm a day for each mm of the storm.

    effect = Σ (added - compared), from day 21 on.

    Attributes:
        added: (trials, days), where the store should show: after another storm for the soil, and in a thaw for the snow.
        compared: The same with no storm before, or with no thaw. For the slow store it is zero.
        yields: (storms, trials): all the flow that each storm of the experiment adds.
        unit_effects: Each unit's part of the mean effect. It is empty unless flow is read off a weighted sum of units.
        unit_sizes: All that each unit moves the flow by, in whichever of the two that is more.
    """

    added: np.ndarray
    compared: np.ndarray
    yields: np.ndarray
    unit_effects: np.ndarray
    unit_sizes: np.ndarray

    @classmethod
    def of(cls, store: str, flows: Flows, storm_mm: float) -> "Response":
        (added, by_unit), (compared, compared_by_unit) = (
            _difference(flows, *runs, storm_mm) for runs in _RUNS[store]
        )
        sizes = np.maximum(np.abs(by_unit).sum(0), np.abs(compared_by_unit).sum(0))
        yields = [added.sum(1), compared.sum(1)]
        if store == "soil":  # the storm that wets it
            yields.append((flows.flow[2::4] - flows.flow[::4]).sum(1) / storm_mm)
        return cls(added, compared, np.array(yields), (by_unit - compared_by_unit)[WAIT_DAYS:].sum(0), sizes)

    @property
    def effects(self) -> np.ndarray:
        """One for each trial."""
        return (self.added - self.compared)[:, WAIT_DAYS:].sum(1)

    @property
    def late_effect(self) -> float:
        """The part of the mean effect that comes from day 36 on."""
        return float((self.added - self.compared)[:, LATE_AFTER_DAYS:].sum(1).mean())


def _difference(flows: Flows, wet: int, dry: int, storm_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Between two runs of each trial: (trials, days), and its mean over the trials split as (days, units)."""
    added = (flows.flow[wet::4] - flows.flow[dry::4]) / storm_mm
    if flows.terms is None:
        return added, np.zeros((added.shape[1], 0))
    # Flow is a function of the sum of the terms, so each unit takes its part of the sum's change.
    moved = flows.terms[wet::4] - flows.terms[dry::4]
    summed = moved.sum(-1)
    slope = np.divide(added, summed, out=np.zeros_like(added), where=summed != 0)
    return added, np.einsum("td,tdu->du", slope, moved) / len(added)
