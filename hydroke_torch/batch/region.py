"""Many basins as one training problem, from which no basin's test period can be seen."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from torch import nn

from hydroke_torch import __version__
from hydroke_torch.api.calibrate import split_for
from hydroke_torch.api.study import judge_networks
from hydroke_torch.basin.climate import climate_attributes
from hydroke_torch.basin.periods import Period
from hydroke_torch.basin.record import Basin
from hydroke_torch.errors import HydrokeError
from hydroke_torch.networks.forecaster import Forecaster, Scaling
from hydroke_torch.networks.inputs import (
    input_name,
    lagged_inputs,
    network_record,
    training_table,
)
from hydroke_torch.progress import Progress, silent
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.settings import Settings
from hydroke_torch.results.study import Study
from hydroke_torch.runtime import one_thread, resolve_device, spawn_seeds
from hydroke_torch.training.central_seed import choose_central_seed
from hydroke_torch.training.regional_lstm import (
    UNSCORED_DAYS,
    Arrays,
    RegionalSamples,
    default_epochs,
    train_regional,
    weights_for_basin,
)
from hydroke_torch.training.seeds import place_for_judging
from hydroke_torch.training.train import Training

SPREAD_FLOOR = 0.1
"""In mm/day. It keeps the driest basins from ruling the training."""
FEWEST_DAYS, FEWEST_FROM_A_BASIN = 365, 100


@dataclass(frozen=True, eq=False)
class _TrainingRecord:
    """All that is kept of a basin: its days up to the end of training. `flow` is missing where it is not scored."""

    lags: tuple[tuple[str, int], ...]
    inputs: pd.DataFrame
    flow: pd.Series
    attributes: dict[str, float]
    test: Period


def _training_record(basin: Basin, settings: Settings) -> _TrainingRecord:
    split = split_for(basin, settings)
    assert split.test is not None
    lags = settings.input_lags(split)
    table = network_record(split.fitting, split.rule, lags, has_memory=True).loc[: split.train.last]
    inputs, is_training = lagged_inputs(table, lags), table["ready"] & split.train.covers(table.index)
    flow = table["flow"].where(is_training).reindex(inputs.index)
    flow.iloc[:UNSCORED_DAYS] = np.nan
    weather = table[is_training].filter(["rain", "et", *(name for name, _ in lags)])
    place = {"log_area": np.log(basin.area_km2 or np.nan), "latitude": basin.latitude}
    attributes = climate_attributes(weather.loc[:, ~weather.columns.duplicated()]) | place
    return _TrainingRecord(lags, inputs.astype("float32"), flow, attributes, split.test)


@dataclass(frozen=True, eq=False)
class RegionalNetworks:
    """The regional `arrays`, with the `constants` and the `scaling` that make them one basin's networks."""

    arrays: Arrays
    constants: Mapping[str, float]
    scaling: Scaling
    description: str

    def networks(self, settings: Settings) -> list[nn.Module]:
        sizes = (len(self.scaling.lags), *settings.hidden, 1)
        return [
            place_for_judging(settings.recipe.restored(sizes, settings.activation, weights), settings.device)
            for weights in weights_for_basin(self.arrays, list(self.constants.values()))
        ]

    def judge(self, settings: Settings, calibrations: list[Calibration]) -> Study:
        """The study of the basin that the `calibrations` are of."""
        split, networks = calibrations[0].split, self.networks(settings)
        assert split is not None
        table = training_table(split, settings.input_lags(split), has_memory=True)
        central = choose_central_seed(networks, self.scaling, table, amplified=False)
        forecaster = Forecaster(self.scaling, tuple(networks), central)
        trainings = [_training(losses) for losses in self.arrays["losses"]]
        study = judge_networks(settings, calibrations, forecaster, trainings, silent)
        return replace(study, networks=replace(study.networks, region=self.description))


def _training(losses: np.ndarray) -> Training:
    history = pd.DataFrame({"epoch": np.arange(1, len(losses) + 1), "loss": losses})
    return Training("adam", history, "finished its cycle", len(losses))


@dataclass(frozen=True, eq=False)
class Region:
    """Many basins' training days as one set of samples.

    Attributes:
        constants: Each basin's standardised attributes.
        scalings: What connects the networks to each basin.
        days: For each basin, the training days that are used, and those that it has.
        failures: Why each basin that has no part in the training has none.
    """

    settings: Settings
    samples: RegionalSamples
    constants: pd.DataFrame
    scalings: Mapping[str, Scaling]
    days: Mapping[str, tuple[int, int]]
    description: str
    notes: tuple[str, ...]
    failures: Mapping[str, str]

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        read: Callable[[str], Basin],
        settings: Settings,
        attributes_of: Callable[[list[str]], tuple[pd.DataFrame | None, list[str]]] = lambda _: (None, []),
        progress: Progress = silent,
    ) -> "Region":
        """Read the basins one at a time. `attributes_of` gives the table of those that can be used, and notes on it."""
        records, failures = _read_each(names, read, settings, progress)
        attributes, attribute_notes = attributes_of(list(records))
        records = dict(sorted(records.items()))  # so that the order of a list changes no weight
        first, *others = records.values()
        lags = tuple(lag for lag in first.lags if all(lag in one.lags for one in others))
        columns = [input_name(*lag) for lag in lags]
        flows, notes = _outside_every_test_period(records)
        if any(lags != one.lags for one in records.values()):
            notes.append("Temperature is no input, since some basins lack it.")
        scored = np.concatenate([one.inputs[columns][flows[name].notna()] for name, one in records.items()])
        means, spreads = scored.mean(0, dtype=float), scored.std(0, dtype=float)
        spreads[spreads == 0] = 1
        shared = Scaling(lags, {}, tuple(means.tolist()), tuple(spreads.tolist()), 0.0, 1.0, has_memory=True)
        # A basin that the networks never see needs a spread only to turn their output into flow.
        sizes = {name: (flow if flow.count() else records[name].flow).std() for name, flow in flows.items()}
        scalings = {name: replace(shared, flow_spread=size + SPREAD_FLOOR) for name, size in sizes.items()}
        constants = _constants(records, attributes)
        samples = RegionalSamples.of(
            [((one.inputs[columns] - means) / spreads).to_numpy("float32") for one in records.values()],
            [(flows[name] / scalings[name].flow_spread).to_numpy("float32") for name in records],
            constants.to_numpy(),
        )
        description = (
            f"The networks were trained on {sum(flow.count() > 0 for flow in flows.values()):,} basins together, with "
            f"{constants.shape[1]} constant attributes ({', '.join(constants) or 'none varies'}). Inputs were standardised "
            f"over all basins, and flow was divided by its basin's standard deviation plus {SPREAD_FLOOR} mm/day."
        )
        days = {name: (flows[name].count(), one.flow.count()) for name, one in records.items()}
        return cls(
            settings, samples, constants, scalings, days, description, (*attribute_notes, *notes), failures
        )

    def networks_of(self, name: str, arrays: Arrays) -> RegionalNetworks:
        """One basin's view of the `arrays` that `train` gave."""
        description, (seen, offered) = self.description, self.days[name]
        if seen < offered:
            description += (
                f" They saw only {seen:,} of this basin's {offered:,} training days, to stay out of other basins' "
                "test periods."
            )
        return RegionalNetworks(arrays, self.constants.loc[name].to_dict(), self.scalings[name], description)

    @property
    def epochs(self) -> int:
        return self.settings.epochs or default_epochs(int(self.samples.targets.isfinite().sum()))

    @cached_property
    def digest(self) -> str:
        """Of everything that the weights depend on."""
        settings = self.settings
        content = hashlib.sha256(
            repr((__version__, settings.hidden, settings.seeds, settings.seed, self.epochs)).encode()
        )
        for part in vars(self.samples).values():
            content.update(part.contiguous().numpy().tobytes())
        return content.hexdigest()[:16]

    def train(self, checkpoint: Path, progress: Progress) -> dict[str, np.ndarray]:
        """The weights, and what else it takes to run them."""
        settings, scaling = self.settings, next(iter(self.scalings.values()))
        samples = self.samples.to(resolve_device(settings.device))
        seeds = spawn_seeds(settings.seed, settings.seeds)
        with one_thread():
            weights = train_regional(samples, settings.hidden[0], seeds, self.epochs, checkpoint, progress)
        names = [*(input_name(*lag) for lag in scaling.lags), *self.constants]
        return weights | {"inputs": np.array(names)}


def _read_each(
    names: Sequence[str], read: Callable[[str], Basin], settings: Settings, progress: Progress
) -> tuple[dict[str, _TrainingRecord], dict[str, str]]:
    records, failures = {}, {}
    for done, name in enumerate(names, start=1):
        try:
            records[name] = _training_record(read(name), settings)
        except HydrokeError as error:
            failures[name] = str(error)
        progress("Reading the basins", done, len(names))
    if not records:
        raise HydrokeError(f"No basin can be trained on. The first is {names[0]}: {failures[names[0]]}")
    return records, failures


def _outside_every_test_period(
    records: Mapping[str, _TrainingRecord],
) -> tuple[dict[str, pd.Series], list[str]]:
    """Neighbours share their storms, so one basin's flow would give away another's on the same days."""
    periods = {one.test for one in records.values()}
    tested = pd.DatetimeIndex(
        np.unique(np.concatenate([pd.date_range(one.first, one.last) for one in periods]))
    )
    flows = {name: one.flow.mask(one.flow.index.isin(tested)) for name, one in records.items()}
    flows = {
        name: flow if flow.count() >= FEWEST_FROM_A_BASIN else flow * np.nan for name, flow in flows.items()
    }
    offered = sum(one.flow.count() for one in records.values())
    kept = sum(flow.count() for flow in flows.values())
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


def _constants(records: Mapping[str, _TrainingRecord], attributes: pd.DataFrame | None) -> pd.DataFrame:
    """Standardised over the basins. A gap gets the mean, and a column that does not vary is left out."""
    table = pd.DataFrame([one.attributes for one in records.values()], list(records), dtype=float)
    if attributes is not None:
        table = table.join(attributes.rename(columns={name: f"{name} (given)" for name in table}))
    table = table.loc[:, table.std() > 1e-9 * table.abs().max()]
    return ((table - table.mean()) / table.std()).fillna(0)
