"""Many basins as one training problem, from which no basin's test period can be seen."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from hydroke_torch import __version__
from hydroke_torch.data.basin import Basin
from hydroke_torch.data.climate import climate_attributes
from hydroke_torch.data.periods import Period
from hydroke_torch.data.samples import input_name
from hydroke_torch.errors import HydrokeError
from hydroke_torch.networks.forecaster import Scaling
from hydroke_torch.networks.regional import UNSCORED_DAYS, Pool, default_epochs, train_regional
from hydroke_torch.progress import Progress
from hydroke_torch.runtime import one_thread, resolve_device, spawn_seeds
from hydroke_torch.study.calibrating import split_for
from hydroke_torch.study.forecasting import input_lags, network_record
from hydroke_torch.study.settings import Settings

SPREAD_FLOOR = 0.1
"""In mm/day. It keeps the driest basins from ruling the training."""
FEWEST_DAYS, FEWEST_FROM_A_BASIN = 365, 100


@dataclass(frozen=True, eq=False)
class Member:
    """What one basin brings, from before the end of its training period. `flow` is missing where it is not scored."""

    lags: tuple[tuple[str, int], ...]
    inputs: pd.DataFrame
    flow: pd.Series
    attributes: dict[str, float]
    test: Period

    @classmethod
    def of(cls, basin: Basin, settings: Settings) -> "Member":
        split = split_for(basin, settings)
        assert split.test is not None
        unscaled = Scaling(input_lags(split, settings), {}, (), (), 0, 1, has_memory=True)
        table = network_record(split.fitting, split.rule, unscaled).loc[: split.train.last]
        inputs, training = unscaled.unscaled_inputs(table), table["ready"] & split.train.covers(table.index)
        flow = table["flow"].where(training).reindex(inputs.index)
        flow.iloc[:UNSCORED_DAYS] = np.nan
        weather = table[training].filter(["rain", "et", *(name for name, _ in unscaled.lags)])
        place = {"log_area": np.log(basin.area_km2 or np.nan), "latitude": basin.latitude}
        attributes = climate_attributes(weather.loc[:, ~weather.columns.duplicated()]) | place
        return cls(unscaled.lags, inputs.astype("float32"), flow, attributes, split.test)


@dataclass(frozen=True, eq=False)
class Region:
    """`constants` has a row for each basin, and `scalings` connects the networks to it.

    `days` counts its training days that are used, and those that it has.
    """

    settings: Settings
    pool: Pool
    constants: pd.DataFrame
    scalings: Mapping[str, Scaling]
    days: Mapping[str, tuple[int, int]]
    description: str
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, members: Mapping[str, Member], settings: Settings, attributes: pd.DataFrame | None = None
    ) -> "Region":
        first, *others = members.values()
        lags = tuple(lag for lag in first.lags if all(lag in one.lags for one in others))
        columns = [input_name(*lag) for lag in lags]
        flows, notes = _outside_every_test_period(members)
        if any(lags != one.lags for one in members.values()):
            notes.append("Temperature is no input, since some basins lack it.")
        scored = np.concatenate([one.inputs[columns][flows[name].notna()] for name, one in members.items()])
        means, spreads = scored.mean(0, dtype=float), scored.std(0, dtype=float)
        spreads[spreads == 0] = 1
        shared = Scaling(lags, {}, tuple(means.tolist()), tuple(spreads.tolist()), 0.0, 1.0, has_memory=True)
        # A basin that the networks never see needs a spread only to turn their output into flow.
        sizes = {name: (flow if flow.count() else members[name].flow).std() for name, flow in flows.items()}
        scalings = {name: replace(shared, flow_spread=size + SPREAD_FLOOR) for name, size in sizes.items()}
        constants = _constants(members, attributes)
        pool = Pool.of(
            [((one.inputs[columns] - means) / spreads).to_numpy("float32") for one in members.values()],
            [(flows[name] / scalings[name].flow_spread).to_numpy("float32") for name in members],
            constants.to_numpy(),
        )
        description = (
            f"The networks were trained on {sum(flow.count() > 0 for flow in flows.values()):,} basins together, with "
            f"{constants.shape[1]} constant attributes ({', '.join(constants) or 'none varies'}). Inputs were standardised "
            f"over all basins, and flow was divided by its basin's standard deviation plus {SPREAD_FLOOR} mm/day."
        )
        days = {name: (flows[name].count(), one.flow.count()) for name, one in members.items()}
        return cls(settings, pool, constants, scalings, days, description, tuple(notes))

    def description_for(self, name: str) -> str:
        seen, offered = self.days[name]
        return self.description + (
            f" They saw only {seen:,} of this basin's {offered:,} training days, to stay out of other basins' test periods."
        ) * bool(seen < offered)

    @property
    def epochs(self) -> int:
        return self.settings.epochs or default_epochs(int(self.pool.targets.isfinite().sum()))

    @cached_property
    def digest(self) -> str:
        """Of everything that the weights depend on."""
        settings = self.settings
        content = hashlib.sha256(
            repr((__version__, settings.hidden, settings.seeds, settings.seed, self.epochs)).encode()
        )
        for part in vars(self.pool).values():
            content.update(part.contiguous().numpy().tobytes())
        return content.hexdigest()[:16]

    def train(self, checkpoint: Path, progress: Progress) -> dict[str, np.ndarray]:
        """The weights, and what else it takes to run them."""
        settings, scaling = self.settings, next(iter(self.scalings.values()))
        pool, seeds = (
            self.pool.to(resolve_device(settings.device)),
            spawn_seeds(settings.seed, settings.seeds),
        )
        with one_thread():
            weights = train_regional(pool, settings.hidden[0], seeds, self.epochs, checkpoint, progress)
        names = [*(input_name(*lag) for lag in scaling.lags), *self.constants]
        return weights | {"inputs": np.array(names)}


def _outside_every_test_period(members: Mapping[str, Member]) -> tuple[dict[str, pd.Series], list[str]]:
    """Neighbours share their storms, so one basin's flow would give away another's on the same days."""
    periods = {one.test for one in members.values()}
    tested = pd.DatetimeIndex(
        np.unique(np.concatenate([pd.date_range(one.first, one.last) for one in periods]))
    )
    flows = {name: one.flow.mask(one.flow.index.isin(tested)) for name, one in members.items()}
    flows = {
        name: flow if flow.count() >= FEWEST_FROM_A_BASIN else flow * np.nan for name, flow in flows.items()
    }
    offered, kept = (
        sum(flow.count() for flow in each)
        for each in ((one.flow for one in members.values()), flows.values())
    )
    advice = "Give --train and --test to split all basins alike."
    if kept < FEWEST_DAYS:
        raise HydrokeError(
            f"Only {kept} training days lie outside every basin's test period, and {FEWEST_DAYS} are needed. {advice}"
        )
    if kept == offered:
        return flows, []
    unseen = sum(flow.count() == 0 for flow in flows.values())
    return flows, [
        f"{offered - kept:,} of {offered:,} training days lie in another basin's test period, so the networks did not see "
        f"them. Basins of which they saw no day: {unseen}. {advice}"
    ]


def _constants(members: Mapping[str, Member], attributes: pd.DataFrame | None) -> pd.DataFrame:
    """Standardised over the basins. A gap gets the mean, and a column that does not vary is left out."""
    table = pd.DataFrame([one.attributes for one in members.values()], list(members), dtype=float)
    if attributes is not None:
        table = table.join(attributes.rename(columns={name: f"{name} (given)" for name in table}))
    table = table.loc[:, table.std() > 1e-9 * table.abs().max()]
    return ((table - table.mean()) / table.std()).fillna(0)
