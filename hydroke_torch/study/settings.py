"""Every choice that a run makes, with its default."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from hydroke_torch.analysis.judging import MOST_CONTROLS
from hydroke_torch.calibration.objective import OBJECTIVES
from hydroke_torch.data.forcing import WARMUP_DAYS
from hydroke_torch.data.periods import parse_period
from hydroke_torch.errors import HydrokeError, require_choice, require_within
from hydroke_torch.networks.mlp import ACTIVATIONS
from hydroke_torch.networks.training import OPTIMIZERS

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
}


@dataclass(frozen=True, kw_only=True)
class CalibrationSettings:
    """The options of `calibrate`; docs/reference.md describes each."""

    train: str | None = None
    test: str | None = None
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

    @property
    def in_batches(self) -> bool:
        """Whether candidates and seeds run side by side in torch, as suits a GPU."""
        return self.batched or not self.device.startswith("cpu")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From options as people give them, in the one form that is saved. None means the default."""
        for name in options:
            require_choice("option", name, [option.name for option in fields(cls)])
        given = {name: value for name, value in options.items() if value is not None}
        return cls(**{name: _normalised(name, value) for name, value in given.items()})


@dataclass(frozen=True, kw_only=True)
class Settings(CalibrationSettings):
    """The options of `run_study`; docs/reference.md describes each."""

    network: str = "mlp"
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

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("network", self.network, ("mlp", "lstm"))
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
        if self.network == "lstm" and (
            len(self.hidden) > 1 or self.paper or not self.weather_only or self.activation != "logistic"
        ):
            raise HydrokeError(
                "The LSTM has one layer, its own gates and weather alone, and is no part of --paper."
            )

    def for_calibration(self) -> CalibrationSettings:
        return CalibrationSettings(
            **{one.name: getattr(self, one.name) for one in fields(CalibrationSettings)}
        )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """An LSTM, and an MLP on weather alone, have defaults of their own."""
        given = {name: value for name, value in options.items() if value is not None}
        if given.get("network") == "lstm":
            given = {"weather_only": True, "hidden": 32, "rain_lags": 1, "seeds": 3} | given
        if given.get("weather_only"):
            given = {"rain_lags": 30, "flow_lags": 0} | given
        return super().of(given)


def check_controls(controls: int) -> None:
    if controls:
        require_within("controls, unless 0,", controls, 19, 9999)


def _normalised(name: str, value: Any) -> Any:
    try:
        return _READERS.get(name, _whole if name in _LIMITS else _text)(value)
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
    **dict.fromkeys(("paper", "classic", "extensions", "refine", "batched", "weather_only"), _flag),
    **dict.fromkeys(("hidden", "try_hidden"), _sizes),
    "device": lambda device: "cpu" if str(device) == "cpu:0" else str(device),
    "extra_inputs": lambda names: tuple(
        name.casefold() for name in ([names] if isinstance(names, str) else names)
    ),
    "declare": lambda kinds: {name.casefold(): kind for name, kind in kinds.items()},
    "fixed": lambda values: {name: float(value) for name, value in values.items()},
    "bounds": lambda ranges: {name: (float(low), float(high)) for name, (low, high) in ranges.items()},
}
