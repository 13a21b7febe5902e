"""A study: a calibration, trained networks, and an examination of the one against the other."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from torch import nn

from hydroke_torch.basin.periods import Period
from hydroke_torch.basin.record import Basin, measured_table
from hydroke_torch.basin.split import Split
from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.hooks.recording import Recorder
from hydroke_torch.networks.calling import as_tensor
from hydroke_torch.networks.forecaster import Forecaster, Scaling
from hydroke_torch.networks.inputs import measured_columns
from hydroke_torch.networks.running import seed_flows, stores_fill_slowly
from hydroke_torch.networks.store_network import StoreNetwork
from hydroke_torch.progress import ProgressOption, reporting
from hydroke_torch.results.calibration import Calibration, rule_for, weather_of
from hydroke_torch.results.examination import (
    Examination,
    examine_against_series,
    laws_in_unit_of,
    opinions_of,
)
from hydroke_torch.results.fitness import fitness_table
from hydroke_torch.results.physics import Physics
from hydroke_torch.results.result import Result
from hydroke_torch.results.settings import Settings
from hydroke_torch.results.stores import Stores
from hydroke_torch.runtime import exact_inference
from hydroke_torch.training.train import EPOCH_LIMIT
from hydroke_torch.verdict.judging import Findings


@dataclass(frozen=True, eq=False, repr=False)
class TrainedNetworks:
    """The networks of a study, and how their training went.

    `neurons` (the paper's Table 2) and `training_correlations` describe the central seed on training days.
    Only an LSTM has `hidden_states`. `region` says what regional networks were trained on.
    """

    forecaster: Forecaster
    seeds: pd.DataFrame
    history: pd.DataFrame
    size_search: pd.DataFrame | None
    neurons: pd.DataFrame
    training_correlations: pd.DataFrame
    hidden_states: pd.DataFrame | None
    region: str = ""

    @property
    def sizes(self) -> tuple[int, ...]:
        """Those of its layers. Of a user's own network, only the inputs and the output are known."""
        scaling = self.forecaster.scaling
        return (len(scaling.lags), 1) if scaling.takes_batches else tuple(self.forecaster.network.sizes)  # type: ignore[arg-type]

    @property
    def catch_notes(self) -> list[str]:
        """A sentence that declares a store network's catch factor, if it has one."""
        network = self.forecaster.network
        if not isinstance(network, StoreNetwork) or network.catch == 1:
            return []
        return [
            "The river yields more than its measured rain, so the store network multiplies the rain by a catch factor "
            f"of {network.catch:.3f}, their ratio in the training years. A storm can so yield more than fell."
        ]


def _scaled_inputs(scaling: Scaling, split: Split) -> pd.DataFrame:
    return split.stitch(lambda basin: scaling.inputs(scaling.record_of(basin, split.rule)))


def record_forecaster(forecaster: Forecaster, split: Split) -> RecordedNetworks:
    """Every seed's units and flow over the whole record."""
    return record_on(forecaster, _scaled_inputs(forecaster.scaling, split), split.basin.table["flow"])


def record_on(forecaster: Forecaster, inputs: pd.DataFrame, flow: pd.Series) -> RecordedNetworks:
    scaling, networks = forecaster.scaling, forecaster.networks
    recorder = Recorder.of(
        forecaster.network, inputs, forecaster.layers, forward=scaling.forecast, window=scaling.window
    )
    return RecordedNetworks.of_networks(networks, recorder, flow, inputs, scaling.window, forecaster.central)


def scored_days(series: pd.DataFrame) -> tuple[pd.Index, pd.Index]:
    return series.index[series["period"] == "train"], series.index[series["period"] == "test"]


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """What `run_study` found. Tables of units describe the central seed.

    Attributes:
        settings: The options that it was made with.
        calibrations: The water-balance models. The first is the yardstick.
        networks: The trained networks, and how their training went.
        series: By date, in mm/day: `observed`, each model's flow, and the yardstick's components and forcing.
            `period` is "train" or "test" on the days on which every model was scored.
        metrics: Skill by `model` and `period`, as from `skill`.
        examination: The verdicts and their evidence.
        measured: The examination against the measured `components`, if the study was given any.
        versions: Those of Python, hydroke_torch and the libraries that made it.

    Example:
        >>> study = hk.run_study(hk.example_basin())
        >>> study.verdicts[["component", "verdict", "effect"]]
        >>> study.save("runs/fulda")
    """

    settings: Settings
    calibrations: tuple[Calibration, ...]
    networks: TrainedNetworks
    series: pd.DataFrame
    metrics: pd.DataFrame
    examination: Examination
    measured: Examination | None = None

    kind = "Study"

    def __repr__(self) -> str:
        return f"Study({self.basin.name!r}, train {self.train}, test {self.test})"

    @property
    def calibration(self) -> Calibration:
        """The yardstick: the water-balance model that the networks are judged against."""
        return self.calibrations[0]

    @property
    def design(self) -> str:
        """The network in a few characters, such as MLP 6-4-1."""
        if own := self.examination.description:
            return own.design
        return f"{self.settings.recipe.title} {'-'.join(map(str, self.networks.sizes))}"

    @property
    def opinions(self) -> pd.DataFrame:
        """The verdicts against each of the study's models, whose title is in `yardstick`."""
        return opinions_of(self.findings, self.calibrations)

    @property
    def unit(self) -> tuple[str, float]:
        return self.calibration.unit

    def _in_unit(self, unit: str) -> "Study":
        calibrations = tuple(one.shown_in(unit) for one in self.calibrations)
        examination = replace(self.examination, laws=laws_in_unit_of(self.laws, calibrations[0]))
        return replace(self, calibrations=calibrations, examination=examination)

    @property
    def basin(self) -> Basin:
        return self.calibration.basin

    @property
    def train(self) -> Period:
        return self.examination.train

    @property
    def test(self) -> Period:
        return self.examination.test

    @property
    def notes(self) -> tuple[str, ...]:
        """What was filled or assumed."""
        notes = list(dict.fromkeys(note for one in self.calibrations for note in one.notes))
        notes += [self.networks.region] if self.networks.region else []
        notes += self.networks.catch_notes
        if own := self.examination.description:
            if stopped := self.seeds["stop_reason"].eq(EPOCH_LIMIT).sum():
                notes.append(
                    f"In {stopped} of {len(self.seeds)} seeds, training reached its limit of epochs. More may fit better."
                )
            notes += [*own.cautions, own.units_note]
        lost = ((self.calibration.series["period"] != "") & (self.series["period"] == "")).sum()
        if lost:
            notes.append(
                f"On {lost:,} more days no model is scored, since the network or a baseline lacks an input, or the "
                "network is warming up after a long gap in one."
            )
        return tuple(notes)

    @property
    def parameters(self) -> dict[str, float]:
        """The yardstick's calibrated parameters."""
        return self.calibration.parameters

    @property
    def components(self) -> pd.DataFrame:
        """The yardstick's components, such as baseflow, on the days after warm-up."""
        return self.calibration.components

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each `component`, with its `verdict`, the `reason` and the figures behind it."""
        return self.examination.verdicts

    @property
    def stores(self) -> Stores | None:
        """The store experiments, for the networks and the models side by side. None in a folder of format 1 or 2."""
        return self.examination.stores

    @property
    def laws(self) -> Physics | None:
        """The laws of water, for the networks and the models side by side. None if they were not checked."""
        return self.examination.laws

    @property
    def findings(self) -> Findings:
        return self.examination.findings

    @property
    def activations(self) -> pd.DataFrame:
        """The hidden units by date. For an LSTM these are the cell states."""
        return self.examination.activations

    @property
    def hidden_states(self) -> pd.DataFrame | None:
        """An LSTM's hidden states by date. None for other networks."""
        return self.networks.hidden_states

    @property
    def correlations(self) -> pd.DataFrame:
        """The paper's Table 4: each unit against each input and component, on test days."""
        return self.examination.correlations

    @property
    def neurons(self) -> pd.DataFrame:
        """Each neuron's range and its contribution to the flow: the paper's Table 2. A store has its capacity and time scale."""
        return self.networks.neurons

    @property
    def seeds(self) -> pd.DataFrame:
        """Each network's skill, and why its training stopped."""
        return self.networks.seeds

    @property
    def fitness(self) -> pd.DataFrame:
        """By `model`, its `broken_laws`, and its percent errors in `volume`, `annual_floods`, `largest_flood` and `low_flow`."""
        return fitness_table(self.series, self.calibrations, self.laws, self.takes_past_flow)

    @property
    def takes_past_flow(self) -> bool:
        return "flow" in dict(self.networks.forecaster.scaling.lags)

    @cached_property
    def water_balance(self) -> pd.DataFrame | None:
        """A store network's `rain`, `flow`, `evaporation` and `loss` in mm/day, and its `storage` and `snowpack` in mm."""
        forecaster, split = self.networks.forecaster, self.calibration.split
        if not isinstance(forecaster.network, StoreNetwork) or split is None:
            return None
        inputs = _scaled_inputs(forecaster.scaling, split)
        with exact_inference():
            balance = vars(forecaster.network.balance(as_tensor(inputs, forecaster.network)))
        series = {name: values.cpu().numpy() for name, values in balance.items() if name != "states"}
        return pd.DataFrame(series, inputs.index)

    @cached_property
    def network(self) -> nn.Module:
        """A copy of the central seed that takes `inputs` as they are, and gives flow in mm/day."""
        return self.networks.forecaster.in_river_units()

    @property
    def inputs(self) -> pd.DataFrame:
        """The network's inputs, before scaling."""
        return self.networks.forecaster.scaling.unscaled_inputs(self._record(self.basin))

    def _record(self, basin: Basin) -> pd.DataFrame:
        return self.networks.forecaster.scaling.record_of(basin, rule_for(self.calibration, basin))

    def predict(self, basin: Basin) -> pd.DataFrame:
        """As `Calibration.predict`, with the `network`'s flow on the days that have all its inputs."""
        scaling = self.networks.forecaster.scaling
        prediction = self.calibration.predict(basin)
        basin.require(*measured_columns(scaling.lags))
        record = self._record(basin)
        networks, inputs = [self.networks.forecaster.network], scaling.inputs(record)
        on_other_days = not basin.table.index.equals(self.basin.table.index)
        spin_up = on_other_days and stores_fill_slowly(scaling, networks, inputs)
        prediction.insert(1, "network", seed_flows(scaling, networks, inputs, spin_up)[0])
        prediction["warmed_up"] &= record["ready"]
        for other in self.calibrations[1:]:
            prediction[other.model.name] = other.predict(basin)[other.model.name]
        return prediction

    def flows(self) -> pd.DataFrame:
        """As `Calibration.flows`, with the network and the other models too. The yardstick fills the gaps."""
        own = self.calibration.flows()
        flows = self.series[list(self.settings.model[1:])].reindex(self.components.index).reindex(own.index)
        flows["network"] = self.series["network"].where(self._record(self.basin)["ready"])
        others = self.basin.in_own_unit(flows)
        return pd.concat([own.iloc[:, :2], others, own.iloc[:, 2:]], axis=1)

    def examine(self, measured: pd.DataFrame | pd.Series, *, progress: ProgressOption = None) -> Examination:
        """Judge the study's own networks against dated series, such as measured soil moisture.

        The series may be weekly or gappy, in any unit. One that the training years lack is cut in two: its
        earlier years fit the probe and its later ones score it. Each can be `encoded` at most.

        Example:
            >>> study.examine(pd.read_csv("wells.csv", index_col="date", parse_dates=True)).verdicts
        """
        basin, split = self.basin, self.calibration.split
        assert split is not None
        table, notes = measured_table(measured, "The measured series", basin.accept)
        with exact_inference(), reporting(progress) as report:
            return examine_against_series(
                record_forecaster(self.networks.forecaster, split),
                table,
                f"{basin.name} against measured series",
                (self.train, self.test),
                scored_days(self.series),
                notes,
                alternatives={},
                weather=weather_of(self.calibration),
                controls=self.settings.controls,
                seed=self.settings.seed,
                progress=report,
            )


def gives_its_flow(study: Study) -> bool:
    """Whether the central network, run again, gives the study's flow. Of windows, those of the last year are run."""
    forecaster, split = study.networks.forecaster, study.calibration.split
    assert split is not None
    scaling, saved = forecaster.scaling, study.series["network"].dropna()
    inputs = _scaled_inputs(scaling, split)[: saved.index[-1]]
    inputs = inputs.tail(scaling.window + 365) if scaling.window else inputs
    flow = seed_flows(scaling, [forecaster.network], inputs)[0].dropna()
    return bool(np.allclose(flow, saved[flow.index], rtol=1e-3, atol=1e-3 * saved.mean()))
