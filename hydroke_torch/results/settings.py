"""Every choice that a run makes, with its default."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from hydroke_torch.basin.forcing import WARMUP_DAYS, covers
from hydroke_torch.basin.periods import parse_period
from hydroke_torch.basin.split import Split
from hydroke_torch.calibration.objective import OBJECTIVES
from hydroke_torch.errors import HydrokeError, require_choice, require_within
from hydroke_torch.networks import own
from hydroke_torch.networks.inputs import SEASON, input_name
from hydroke_torch.networks.mlp import ACTIVATIONS
from hydroke_torch.networks.recipe import Recipe
from hydroke_torch.networks.registry import RECIPES
from hydroke_torch.networks.store_network import MOST_NEURONS
from hydroke_torch.runtime import spawn_seeds
from hydroke_torch.training.regional_networks import LEARNERS
from hydroke_torch.training.seeds import TrainingSetup
from hydroke_torch.training.train import OPTIMIZERS
from hydroke_torch.verdict.judging import MOST_CONTROLS

SHARED_WITH_NETWORKS = {"seed", "device", "batched"}
"""The options that a study may set for itself when it reuses a calibration."""
_OF_OWN_NETWORKS = ("layer", "window", "scaled", "learning_rate")
_OF_OUR_NETWORKS = ("hidden", "try_hidden", "activation", "optimizer", "paper", "regional")
_LIMITS = {
    "seed": (0, 2**32 - 1),
    "warmup_days": (0, 36_500),
    "generations": (1, 10_000),
    "restarts": (1, 1000),
    "seeds": (1, 1000),
    "epochs": (1, 100_000),
    "controls": (0, 9999),
    "rain_lags": (1, 730),
    "flow_lags": (0, 730),
    "window": (1, 3650),
}


@dataclass(frozen=True, kw_only=True)
class CalibrationSettings:
    """The options of `calibrate`; docs/reference.md describes each."""

    model: tuple[str, ...] = ("awbm",)
    train: str | None = None
    test: str | None = None
    whole_record: bool = False
    seed: int = 0
    device: str = "cpu"
    paper: bool = False
    classic: bool = False
    extensions: bool = True
    objective: str = "sse"
    fixed: dict[str, float] = field(default_factory=dict)
    bounds: dict[str, tuple[float, ...]] = field(default_factory=dict)
    warmup_days: int = WARMUP_DAYS
    generations: int = 200
    restarts: int = 12
    refine: bool = True
    batched: bool = False

    def __post_init__(self) -> None:
        for name, limits in _LIMITS.items():
            if getattr(self, name, None) is not None:
                require_within(name, getattr(self, name), *limits)
        require_choice("objective", self.objective, OBJECTIVES)
        if self.whole_record and (self.train or self.test):
            raise HydrokeError(
                "A calibration on the whole record has no train and test periods. Leave them out."
            )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From options as people give them, in the one form that is saved. None means the default."""
        return cls(**cls._given(options))

    @classmethod
    def _given(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        for name in options:
            require_choice("option", name, [option.name for option in fields(cls)])
        return {name: _normalised(name, value) for name, value in options.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class Settings(CalibrationSettings):
    """The options of `run_study`; docs/reference.md describes each."""

    network: str = "mlp"
    regional: bool = False
    hidden: tuple[int, ...] = (4,)
    try_hidden: tuple[int, ...] = ()
    activation: str = "logistic"
    rain_lags: int = 3
    flow_lags: int = 3
    extra_inputs: tuple[str, ...] = ()
    declare: dict[str, str] = field(default_factory=dict)
    weather_only: bool = False
    optimizer: str = "auto"
    seeds: int = 10
    epochs: int | None = None
    controls: int = MOST_CONTROLS
    laws: bool = True
    layer: tuple[str, ...] | None = None
    window: int | None = None
    scaled: bool = True
    learning_rate: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_own_network()
        require_choice("activation", self.activation, ACTIVATIONS)
        require_choice("optimizer", self.optimizer, OPTIMIZERS)
        check_controls(self.controls)
        for name, kind in self.declare.items():
            require_choice("extra input to declare", name, self.extra_inputs)
            require_choice("kind of input", kind, ("weather", "calendar", "state"))
        for size in (*(self.hidden or (0,)), *self.try_hidden):
            require_within("A hidden layer's size", size, 1, 1024)
        if {"flow", "rain"} & set(self.extra_inputs):
            raise HydrokeError(
                "Rain and past flow enter through rain_lags and flow_lags, not as extra inputs."
            )
        if self.weather_only and self.flow_lags:
            raise HydrokeError("A network on weather alone takes no past flow: leave flow_lags out.")
        if self.whole_record:
            raise HydrokeError(
                "A study needs a test period. Only a calibration alone can use the whole record."
            )
        if self.regional and (
            self.network not in LEARNERS or self.flow_lags or self.try_hidden or self.optimizer == "lm"
        ):
            raise HydrokeError(
                "A regional network is an LSTM or a store network of one given size, on weather alone, and trained by Adam."
            )
        recipe = self.recipe
        if self.paper and not RECIPES[self.network].as_in_the_paper:
            raise HydrokeError(f"The {recipe.title} is no part of --paper.")
        if recipe.is_made_of_stores:
            self._check_store_network()
        elif recipe.has_memory and (len(self.hidden) > 1 or self.activation != "logistic"):
            raise HydrokeError(f"The {recipe.title} has one layer and its own gates.")

    def _check_own_network(self) -> None:
        """Some options are for a user's own network alone, and those of our networks' design are not for it."""
        is_own = self.network == own.OWN
        if not is_own:
            require_choice("network", self.network, RECIPES)
        for name in _OF_OUR_NETWORKS if is_own else _OF_OWN_NETWORKS:
            if getattr(self, name) != getattr(Settings, name):
                whose = "the built-in networks" if is_own else "your own network, given as network=build"
                raise HydrokeError(f"The option {name} is for {whose}.")
        if self.learning_rate is not None:
            require_within("learning_rate", self.learning_rate, 1e-6, 10)

    def _check_store_network(self) -> None:
        if self.flow_lags or self.rain_lags > 1 or self.extra_inputs or not self.weather_only:
            raise HydrokeError(
                "The store network takes each day's rain, PET and temperature and nothing else, which is why it keeps "
                "the laws. Leave out the lags and the extra inputs."
            )
        if self.try_hidden or self.optimizer == "lm" or self.activation != "logistic":
            raise HydrokeError(
                "The store network has its own neurons, one given size, and is trained by Adam."
            )
        if len(self.hidden) != 2 or not all(2 <= size <= MOST_NEURONS for size in self.hidden):
            raise HydrokeError(
                f"For the store network, hidden is the soil's and the routing's neurons, 2 to {MOST_NEURONS} each, as in 8,6."
            )

    @property
    def recipe(self) -> Recipe:
        if self.network == own.OWN:
            return own.RECIPE if self.scaled else own.UNSCALED_RECIPE
        recipe = LEARNERS[self.network].recipe if self.regional else RECIPES[self.network]
        return recipe.as_in_the_paper if self.paper and recipe.as_in_the_paper else recipe

    @property
    def declarations(self) -> dict[str, tuple[str, int]]:
        """What the extra inputs are, by their names in the network's table."""
        kinds = {"tmax": "weather", "tmin": "weather"} | self.declare
        return {input_name(name, 0): (kind, 0) for name, kind in kinds.items()}

    def input_lags(self, split: Split) -> tuple[tuple[str, int], ...]:
        """The network's inputs, as columns and days back."""
        for name in self.extra_inputs:
            require_choice("extra input", name, [*split.basin.table.columns.drop(["rain", "flow"]), "et"])
        weather = []
        is_own = self.network == own.OWN
        if self.weather_only or is_own:
            has_temperature = covers(split.basin, "temperature", split.rule.columns)
            weather = ["et", "temperature"] if has_temperature else ["et"]
        if self.recipe.is_made_of_stores:
            weather += SEASON
        lags = (
            *(("rain", lag) for lag in range(self.rain_lags)),
            *(("flow", lag + 1) for lag in range(self.flow_lags)),
            *((name, 0) for name in dict.fromkeys([*weather, *self.extra_inputs])),
        )
        # A user's network may read the weather by position, whatever else it is given.
        first = [(name, 0) for name in ("rain", *weather)] if is_own else []
        return tuple(dict.fromkeys([*first, *lags]))

    def for_training(self, split: Split) -> TrainingSetup:
        return TrainingSetup(
            recipe=self.recipe,
            lags=self.input_lags(split),
            hidden=self.hidden,
            activation=self.activation,
            seeds=spawn_seeds(self.seed, self.seeds),
            optimizer=self.optimizer,
            epochs=self.epochs,
            device=self.device,
            side_by_side=self.batched or not self.device.startswith("cpu"),
            layers=self.layer,
            window=self.window,
            learning_rate=self.learning_rate,
        )

    def for_calibration(self) -> CalibrationSettings:
        return CalibrationSettings(
            **{one.name: getattr(self, one.name) for one in fields(CalibrationSettings)}
        )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From options as people give them. Each kind of network, and one on weather alone, has its own defaults."""
        given = cls._given(options)
        if given.get("flow_lags"):
            given = {"weather_only": False} | given
        if given.get("regional"):
            given = {"network": "lstm"} | given
            if learner := LEARNERS.get(given["network"]):
                given = {**learner.recipe.defaults, "controls": 0, **given}
        if recipe := (RECIPES | {own.OWN: own.RECIPE}).get(given.get("network", "")):
            given = {**recipe.defaults, **given}
        if given.get("weather_only"):
            given = {"rain_lags": 30, "flow_lags": 0} | given
        return super().of(given)


def check_controls(controls: int) -> None:
    if controls:
        require_within("controls, unless 0,", controls, 19, 9999)


def _normalised(name: str, value: Any) -> Any:
    try:
        read = _whole if name in _LIMITS else _READERS.get(name, _text)
        return read(value)
    except HydrokeError:
        raise
    except (TypeError, ValueError, AttributeError):
        raise HydrokeError(
            f"The option {name} cannot be {value!r}. docs/reference.md shows what each takes."
        ) from None


def _whole(value: Any) -> int:
    if isinstance(value, bool) or int(value) != float(value):
        raise ValueError
    return int(value)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _flag(value: Any) -> bool:
    if value not in (True, False):
        raise TypeError
    return bool(value)


def _sizes(value: Any) -> tuple[int, ...]:
    sizes = value.split(",") if isinstance(value, str) else value
    return tuple(map(_whole, sizes if isinstance(sizes, Iterable) else [sizes]))


_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("train", "test"), lambda period: str(parse_period(period))),
    **{option.name: _flag for option in fields(Settings) if option.type is bool},
    **dict.fromkeys(("hidden", "try_hidden"), _sizes),
    "model": lambda names: tuple(
        _text(name).strip().lower() for name in (names.split(",") if isinstance(names, str) else names)
    ),
    "device": lambda device: "cpu" if str(device) == "cpu:0" else str(device),
    "extra_inputs": lambda names: tuple(
        name.casefold() for name in ([names] if isinstance(names, str) else names)
    ),
    "layer": lambda names: tuple(map(_text, [names] if isinstance(names, str) else names)),
    "learning_rate": float,
    "declare": lambda kinds: {name.casefold(): kind for name, kind in kinds.items()},
    "fixed": lambda values: {name: float(value) for name, value in values.items()},
    "bounds": lambda ranges: {name: (float(low), float(high)) for name, (low, high) in ranges.items()},
}
