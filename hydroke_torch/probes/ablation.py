"""What the flow loses without each unit: in all, in each part of the hydrograph, and as the paper's Table 2 has it."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hydroke_torch.hooks.holding import flows_holding_each
from hydroke_torch.hooks.holding_sample import recorder_for_holding
from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.networks.store_network import StoreNetwork

PHASES = ("rising limb", "crest", "falling limb", "low flow")
NO_ROLE = "none"
LEAST_COST = 0.01
"""The NSE that a unit must be worth to have a role."""
LOW_FLOW, HIGH_FLOW = 0.3, 0.7


def phases(flow: pd.Series, train: pd.Index) -> pd.Series:
    """Each day's part of the hydrograph. Low flow is the lowest 30%, and a crest a peak in the highest 30%."""
    flow = flow.asfreq("D")
    low, high = flow.loc[train].quantile([LOW_FLOW, HIGH_FLOW])
    rising = flow > flow.shift(1)
    crest = rising & (flow >= flow.shift(-1)) & (flow > high)
    names = np.select([flow <= low, crest, rising], ["low flow", "crest", "rising limb"], "falling limb")
    return pd.Series(names, flow.index)


def ablate(recorded: RecordedNetworks, train: pd.Index, test: pd.Index) -> pd.DataFrame:
    """For each unit of each `seed`, the test NSE that is lost when the unit is held at its training mean.

        cost = (Σ (held - observed)² - Σ (intact - observed)²) / Σ (observed - mean observed)²

    A phase's cost takes these sums over its own days, about the same mean, so that floods do not win by size alone.
    The `role` is the phase that suffers most. The measure is this project's own: see "Roles" in docs/verdict.md.
    """
    observed = recorded.observed
    assert observed is not None
    phase_of, found = phases(observed, train), []
    for seed in range(len(recorded.networks)):
        days, intact, each_unit = _holding_each(recorded, seed, test, train, torch.mean)
        truth, phase = observed.loc[days].to_numpy(), phase_of.loc[days].to_numpy()
        parts = np.array([np.ones(len(days)), *(phase == name for name in PHASES)])
        at_stake = parts @ (truth - truth.mean()) ** 2
        at_stake = np.where(at_stake > 0, at_stake, np.nan)
        for layer, name, held in each_unit:
            costs = parts @ ((held - truth) ** 2 - (intact - truth) ** 2) / at_stake
            found.append((layer, name, *costs, NO_ROLE, seed))
    table = pd.DataFrame(found, columns=["layer", "unit", "cost", *PHASES, "role", "seed"])
    role = table[list(PHASES)].fillna(-np.inf).idxmax(axis=1)
    return table.assign(role=role.where(table["cost"] >= LEAST_COST, NO_ROLE))


def _holding_each(
    recorded: RecordedNetworks, seed: int, days: pd.Index, train: pd.Index, level: Callable[..., Tensor]
) -> tuple[pd.Index, np.ndarray, Iterator[tuple[str, str, np.ndarray]]]:
    """The `days` that are run, the flow on them, and each unit's layer, name and flow when held at its `level` in training."""
    network, recording = recorded.networks[seed], recorded.recordings[seed]
    recorder = recorder_for_holding(recorded, seed, days)
    days, training_rows = days[days.isin(recorder.dates)], recorded.dates.get_indexer(train)
    rows = recorder.rows(days)

    def each_unit() -> Iterator[tuple[str, str, np.ndarray]]:
        for layer, outputs in recording.outputs.items():
            flows = flows_holding_each(network, recorder, layer, level(outputs[training_rows], 0))
            for name, flow in zip(recording.names[layer], flows, strict=True):
                yield layer, name, flow.cpu().numpy()[rows]

    return days, recorder.inputs.flow(network).cpu().numpy()[rows], each_unit()


def role_recurrence(roles: pd.DataFrame) -> pd.DataFrame:
    """In how many seeds at least one unit has each role."""
    counts = [roles["seed"][roles["role"] == phase].nunique() for phase in PHASES]
    return pd.DataFrame({"role": PHASES, "seeds": counts, "of": roles["seed"].nunique()})


def neuron_statistics(recorded: RecordedNetworks, days: pd.Index) -> pd.DataFrame:
    """Each unit's statistics in the network `shown`, as in Table 2 of Vidyarthi & Jain (2023).

    A contribution is the flow that is lost with the unit held at its lowest value. A store cannot be held so, and has
    its area, capacity and time scale instead.
    """
    if not recorded.has_units:
        return pd.DataFrame(index=pd.Index([], dtype=str, name="unit"))
    table = recorded.activations().loc[days].agg(["min", "mean", "max", "std"]).T
    network = recorded.networks[recorded.shown]
    if isinstance(network, StoreNetwork):
        return table.join(network.neurons()).rename_axis("unit")
    if not recorded.store_network:
        _, intact, each_unit = _holding_each(recorded, recorded.shown, days, days, torch.amin)
        added = (intact - held for _, _, held in each_unit)
        table[["mean_contribution", "max_contribution"]] = [(one.mean(), one.max()) for one in added]
    return table.rename_axis("unit")
