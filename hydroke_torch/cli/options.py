"""Options that several commands share, in groups, and their meaning for the Python API."""

import inspect
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from hydroke_torch.errors import HydrokeError

Group = dict[str, Any]

Basins = Annotated[
    Path, typer.Argument(help="A CSV of name,files,area_km2,latitude. Paths are relative to it.")
]
Attributes = Annotated[
    list[Path] | None,
    typer.Option(help="For a regional network, a table of attributes by basin. Repeatable."),
]
KeepAttributes = Annotated[
    list[str] | None,
    typer.Option("--keep-attribute", help="Train on a column that its name would rule out. Repeatable."),
]
Workers = Annotated[int | None, typer.Option(help="Local processes. Default: one for each core.")]
Scheduler = Annotated[str | None, typer.Option(help="A running Dask scheduler: its address or its file.")]
OverwriteBasins = Annotated[
    bool, typer.Option("--overwrite", help="Replace basins that were finished with other settings or inputs.")
]
Reports = Annotated[bool, typer.Option(help="Draw each basin's report. The summary is drawn either way.")]
Report = Annotated[bool, typer.Option(help="Draw the report. `hydroke report` can draw it later.")]
ShowUnit = Annotated[
    str | None,
    typer.Option(
        help="Show flow in m3/s, cfs, L/s, ML/day, m3/day, mm/day or in/day. Default: the file's unit."
    ),
]
Out = Annotated[Path | None, typer.Option(help="The folder to write. Default: a new one under runs/.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier run in that folder.")]


def _group(panel: str, **options: tuple) -> Group:
    """A `panel` of the help. Each option is (type, help) or (type, help, flag), and the API holds the defaults."""
    group: Group = {}
    for name, (kind, text, *own_flag) in options.items():
        flag = own_flag[0] if own_flag else f"--{name.replace('_', '-')}"
        option = typer.Option(flag, help=text, rich_help_panel=panel, show_default=False)
        group[name] = Annotated[kind | None, option]
    return group


PLACE = _group(
    "Reading",
    area_km2=(float, "The basin's area in km².", "--area"),
    latitude=(float, "Degrees north (south is negative), for PET from temperature."),
    name=(str, "The basin's name. Default: the first file's."),
)
READING = _group(
    "Reading",
    flow_unit=(str, "m3/s, cfs, L/s, ML/day, m3/day, mm/day or in/day."),
    rain_unit=(str, "mm, cm, m, in, 0.1mm or kg/m2/s."),
    temperature_unit=(str, "C, F, K or 0.1C."),
    pet_unit=(str, "As for rain."),
    date_column=(str, "The header of the dates, if it is not recognised."),
    flow_column=(str, "The header of the flow. FILE:HEADER ties this or any column to one file."),
    rain_column=(list[str], "The header of a rain gauge. Repeat it to average several."),
    temperature_column=(list[str], "The header of the temperature. Repeatable."),
    pet_column=(list[str], "The header of the PET. Repeatable."),
    snowfall_column=(list[str], "The header of snowfall as water, which is added to the rain. Repeatable."),
    decimal=(str, "The decimal mark, . or , where the numbers leave it open."),
    header=(list[str], 'The columns of a file with no header, as "date,rain (mm)" or FILE:... Repeatable.'),
    missing=(list[str], "One more code or word that marks a missing day. Repeatable."),
    time_zone=(str, "The gauge's time zone, as Australia/Brisbane or +10:00, for time stamps in UTC."),
    accept=(list[str], "Waive a check that a true record fails, by the name in its message. Repeatable."),
)
CALIBRATION = _group(
    "Run",
    train=(str, "Training period, as 1960:1972 or 1960-10-01:1972-09-30. Default: the first 60%."),
    test=(str, "Test period. Default: the rest."),
    seed=(int, "The same seed gives the same numbers. Default: 0."),
    device=(str, "cpu (default) or cuda."),
    paper=(bool, "Reproduce the study of Vidyarthi & Jain (2023), in place of our defaults."),
) | _group(
    "Water-balance model",
    model=(
        str,
        "awbm (default), gr4j or hbv. A study takes several, as awbm,hbv, and judges against the first.",
    ),
    classic=(bool, "Only the model's classic parameters: for AWBM, eight."),
    extensions=(
        bool,
        "Add the snow store and the ET factor where the training years support them. Default: on.",
        "--extensions/--no-extensions",
    ),
    objective=(str, "sse (default), nse, kge or sqrt_sse."),
    fixed=(list[str], "Hold a parameter, as bfi=0.4. Repeatable.", "--fix"),
    bounds=(list[str], "A parameter's range, as c3=0:800. Repeatable.", "--bound"),
    warmup_days=(int, "Days that are simulated but not scored. Default: 365."),
    generations=(int, "Most generations in a run of the genetic algorithm. Default: 200."),
    restarts=(int, "Runs of the genetic algorithm. Default: 12."),
    refine=(bool, "Polish the best fit with gradients. Default: on.", "--refine/--no-refine"),
)
NETWORK = _group(
    "Network",
    network=(str, "mlp (default), lstm, gru or stores."),
    hidden=(str, "Hidden sizes, as 4 or 32,16. Default: 4; 32 for an LSTM or GRU; 8,6 for stores."),
    try_hidden=(str, "Choose the size on training years, from a range such as 1:10."),
    activation=(str, "logistic (default), tanh, relu or gelu."),
    rain_lags=(int, "Days of rain, today included. Default: 3, or 30 for an MLP on weather alone."),
    flow_lags=(int, "Days of past flow. Default: 3, or none for an LSTM or GRU."),
    extra_inputs=(
        list[str],
        "One more input: temperature, et or a column's name. Repeatable.",
        "--extra-input",
    ),
    declare=(
        list[str],
        "What an extra input is, as radiation=weather: weather, calendar or state. Repeatable.",
    ),
    weather_only=(bool, "No past flow: the fair match for a water-balance model."),
    optimizer=(str, "auto (default), lm or adam."),
    seeds=(int, "Networks to train. Default: 10 for an MLP, or else 3."),
    epochs=(int, "Most epochs for each. Default: 100 for LM; 200 for Adam and --paper."),
    laws=(bool, "Check the laws of water. Default: on.", "--laws/--no-laws"),
    controls=(
        int,
        "Most untrained networks of each kind, for a close call. "
        "Default: 200; 25 for stores; 0 for regional networks and in `examine`.",
    ),
)
JUDGING = {
    name: (CALIBRATION | NETWORK)[name]
    for name in ("model", "seed", "device", "restarts", "generations", "controls", "laws")
} | _group("Run", test=(str, "Test period, as 1990:1999. Default: the run's own."))
DATA_SET = _group(
    "Reading",
    flow_unit=(str, "The target's unit, if its name does not give it: mm/day, m3/s, cfs and others."),
    area_km2=(
        str,
        "For flow as a volume: the attribute with the area in km², or one basin's area.",
        "--area",
    ),
    latitude=(str, "For PET from temperature: the attribute with the latitude, or degrees north."),
) | {name: READING[name] for name in ("rain_unit", "temperature_unit", "pet_unit", "accept")}
TRAINING = {
    name: (CALIBRATION | NETWORK)[name]
    for name in ("train", "test", "seed", "device", "warmup_days", "extra_inputs")
} | _group(
    "Network",
    hidden=(str, "Default: 8,6 soil and routing neurons, or an LSTM's 64 cells."),
    seeds=(int, "Networks to train, whose flows are averaged. Default: 3."),
    epochs=(int, "Of 100 steps each. Default: more for more data."),
)


def with_options(*groups: Group) -> Callable[[Callable], Callable]:
    """Show typer the options of `groups` in place of the command's `**options`."""

    def decorate(command: Any) -> Callable:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        shared = {name: annotation for group in groups for name, annotation in group.items()}
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in shared.items()
        ]
        command.__signature__ = inspect.Signature(own + added)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
        return command

    return decorate


def _pairs(items: list[str]) -> dict[str, str]:
    pairs = (part.split("=") for item in items for part in item.split(","))
    return {name.strip().lower(): value for name, value in pairs}


def share_or_names(items: list[str]) -> float | list[str]:
    """`--hold-out` as the API takes it. A gauge's number is a name, so a share has a decimal point or a percent sign."""
    if len(items) == 1 and (share := re.fullmatch(r"(0?[.,]\d+)|(\d+(?:\.\d+)?)\s*%", items[0].strip())):
        return float(share[1].replace(",", ".")) if share[1] else float(share[2]) / 100
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def _bounds(items: list[str]) -> dict[str, tuple[float, float]]:
    ends = {name: text.split(":") for name, text in _pairs(items).items()}
    return {name: (float(low), float(high)) for name, (low, high) in ends.items()}


def _sizes(text: str) -> tuple[int, ...]:
    return tuple(int(size) for size in text.split(","))


def _sizes_to_try(text: str) -> tuple[int, ...]:
    if ":" not in text:
        return _sizes(text)
    low, high = (int(end) for end in text.split(":"))
    if not 0 < low <= high <= 1024:
        raise ValueError
    return tuple(range(low, high + 1))


_PARSERS: dict[str, tuple[Callable, str]] = {
    "fixed": (lambda items: {name: float(value) for name, value in _pairs(items).items()}, "--fix bfi=0.4"),
    "bounds": (_bounds, "--bound c3=0:800"),
    "declare": (_pairs, "--declare radiation=weather"),
    "hidden": (_sizes, "--hidden 32,16"),
    "try_hidden": (_sizes_to_try, "--try-hidden 1:10"),
}


def given(options: Mapping[str, Any], *groups: Group) -> dict[str, Any]:
    """The options of `groups` that were typed, as the API takes them."""
    found = {}
    for name in (name for group in groups for name in group if options[name] not in (None, [])):
        parse, example = _PARSERS.get(name, (lambda value: value, ""))
        try:
            found[name] = parse(options[name])
        except ValueError:
            typed = options[name] if isinstance(options[name], str) else " ".join(options[name])
            raise HydrokeError(f"Cannot read {typed!r}. Write it like {example}.") from None
    return found
