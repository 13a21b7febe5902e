"""One basin of a run's data set, read by neuralhydrology's own loader, in mm/day and °C."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import torch
from neuralhydrology.datasetzoo import get_dataset

from hydroke_torch.basin.audit import accepted
from hydroke_torch.basin.checks import check_place
from hydroke_torch.basin.record import Basin
from hydroke_torch.basin.units import UNITS, parse_unit, to_internal
from hydroke_torch.errors import HydrokeError
from hydroke_torch.experiments.declared_inputs import Declaration, unlike_the_record
from hydroke_torch.experiments.scenario import KIND_IN_OWN_UNIT
from hydroke_torch.neuralhydrology.columns import Columns, days_back, is_spread
from hydroke_torch.neuralhydrology.config import DAILY, not_daily
from hydroke_torch.neuralhydrology.files import CENTRE, SCALE

MOST_PERSISTENCE = 0.9
"""Rain that is more like the day before's than this, by correlation, has been averaged over several days."""
_LATITUDES = r"(gauge_)?lat(itude|_outlet|_gage)?"
_AREAS_IN_KM2 = r"(.*area|drain)_?\(?(km2|sqkm)\)?"
_AREAS_OF_KNOWN_SETS = r"area|area_gages2|area_gov|catchment_area"


@dataclass(frozen=True)
class Stated:
    """What the user says of the data set.

    Attributes:
        kinds: What columns are, by their names.
        units: Those of `flow`, `rain`, `pet` and `temperature`.
        area_km2, latitude: A number, or the name of the attribute that holds it.
        accept: The checks of a record to waive.
    """

    kinds: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    area_km2: float | str | None = None
    latitude: float | str | None = None
    accept: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        kinds: Mapping[str, str],
        units: Mapping[str, str | None],
        area_km2: float | str | None,
        latitude: float | str | None,
        accept: Sequence[str],
    ) -> "Stated":
        """From options as people give them."""
        if not isinstance(kinds, Mapping):
            raise HydrokeError("`declare` maps columns to their kinds, as in {'P': 'rain'}.")
        parsed = {quantity: parse_unit(quantity, unit) for quantity, unit in units.items() if unit}
        area_km2, latitude = _number_or_name(area_km2), _number_or_name(latitude)
        check_place(*(None if isinstance(value, str) else value for value in (area_km2, latitude)))
        return cls(dict(kinds), parsed, area_km2, latitude, accepted(accept))


def _number_or_name(value: float | str | None) -> float | str | None:
    try:
        return None if value is None else float(value)
    except ValueError:
        return value


@dataclass(frozen=True, eq=False)
class BasinData:
    """All that the network and the water-balance model need in one basin.

    Attributes:
        basin: The record.
        inputs: The network's daily inputs, not scaled. Rain and PET are in mm/day, and temperature in °C.
        declarations: What those are, for `examine`.
        target: The name of the flow.
        scaling: The `centre` and `scale` of each input and of the target, in those same units.
        statics: The scaled attributes, under neuralhydrology's keys.
    """

    basin: Basin
    inputs: pd.DataFrame
    declarations: dict[str, Declaration]
    target: str
    scaling: pd.DataFrame
    statics: dict[str, torch.Tensor]


@dataclass(frozen=True, eq=False)
class DataSet:
    """A run's data set. The test period of `config` spans all the days to read, and `numbers` encode the basins."""

    config: Any
    columns: Columns
    scaler: Mapping[str, Any]
    numbers: Mapping[str, int]
    stated: Stated

    def read(self, name: str) -> BasinData:
        loader = self._loader(name)
        if (step := loader.frequencies[0]) not in DAILY:
            raise not_daily(f"The run's data have a step of {step}")
        attributes = _attributes(loader, name)
        area, latitude = self._area(attributes, name), self._latitude(attributes, name)
        inputs = self._converted(_inputs(loader, self.columns.inputs, self.config.seq_length), area)
        data = loader._load_basin_data(name).loc[inputs.index[0] : inputs.index[-1]]
        record = river_record(self._converted(data, area), self.columns)
        if "pet" not in record and "temperature" not in record:
            raise HydrokeError(
                "The water-balance model needs PET or temperature, and no column is known to be either. "
                f"Declare one of the inputs, as in --declare '{self.columns.inputs[-1]}=temperature'."
            )
        if "pet" not in record and latitude is None:
            raise HydrokeError(
                "PET is derived from temperature and latitude, and the data set gives no latitude in degrees. "
                "Give --latitude, as a number or as the name of an attribute."
            )
        basin = Basin(record, name, area, latitude, accept=self.stated.accept)
        statics = {key: value for key, value in loader[0].items() if key in ("x_s", "x_one_hot")}
        declarations = self._declarations(inputs, basin)
        return BasinData(basin, inputs, declarations, self.columns.target, self._scaling(area), statics)

    def _loader(self, name: str) -> Any:
        if self.numbers and name not in self.numbers:
            raise HydrokeError(
                f"The network knows basins by number, and {name} is not one that it was trained on."
            )
        unscaled = {
            CENTRE: self.scaler[CENTRE].map(lambda _: 0.0),
            SCALE: self.scaler[SCALE].map(lambda _: 1.0),
        }
        try:
            return get_dataset(
                self.config, False, "test", name, scaler={**self.scaler, **unscaled}, id_to_int=self.numbers
            )
        except NotImplementedError:
            raise HydrokeError(
                f"neuralhydrology has no data set named {self.config.dataset}. Register its class with "
                "neuralhydrology.datasetzoo.register_dataset before hk.examine_neuralhydrology, or use hk.examine_basins."
            ) from None
        except Exception as error:  # each loader has its own ways to fail
            raise HydrokeError(
                f"neuralhydrology cannot read {name} from {self.config.data_dir} ({type(error).__name__}: {error})."
            ) from None

    def _converted(self, table: pd.DataFrame, area: float | None) -> pd.DataFrame:
        converted = table.copy()
        for name in table:
            unit = self.stated.units.get(self.columns.kind(name) or "")
            unit = self.columns.flow_unit if name == self.columns.target else unit
            if unit:
                converted[name] = to_internal(table[name], unit, area)
        return converted

    def _scaling(self, area: float | None) -> pd.DataFrame:
        names = [*self.columns.inputs, self.columns.target]
        centre, scale = (
            pd.Series({name: self.scaler[part][name].item() for name in names}) for part in (CENTRE, SCALE)
        )
        # Where 0 and 1 lie on the network's scale. Unlike a width, a point converts as a temperature does.
        points = self._converted(pd.DataFrame([centre, centre + scale]), area)
        return pd.DataFrame({"centre": points.iloc[0], "scale": points.iloc[1] - points.iloc[0]})

    def _declarations(self, inputs: pd.DataFrame, basin: Basin) -> dict[str, Declaration]:
        """Each known input's kind and lag. Rain and temperature are in their own units where the record bears that out."""
        declarations: dict[str, Declaration] = {}
        for name, column in inputs.items():
            kind, lag = self.columns.kind(name), days_back(name)
            if kind in KIND_IN_OWN_UNIT and lag >= 0 and not is_spread(name):
                kind = kind if unlike_the_record(kind, column, basin.table) else KIND_IN_OWN_UNIT[kind]
            if kind:
                declarations[name] = kind, max(lag, 0)
        return declarations

    def _area(self, attributes: pd.Series, name: str) -> float | None:
        """In km², where the flow is a volume."""
        if self.columns.flow_unit in UNITS["rain"]:  # a depth
            return None
        is_generic = self.config.dataset.lower() == "generic"
        usual = _AREAS_IN_KM2 if is_generic else f"{_AREAS_IN_KM2}|{_AREAS_OF_KNOWN_SETS}"
        area = _stated_or_usual(self.stated.area_km2, "--area", attributes, usual)
        if area is None:
            raise HydrokeError(
                f"The target is in {self.columns.flow_unit}, so each basin's area is needed. Give --area, as the name of "
                f"an attribute in km² or, for one basin, as a number. {_listed(attributes)}"
            )
        if not area > 0:
            raise HydrokeError(f"The area of {name} is {area}.")
        return area

    def _latitude(self, attributes: pd.Series, name: str) -> float | None:
        """A CAMELS-US forcing file starts with it, and other data sets have it as an attribute."""
        if self.stated.latitude is None and self.config.dataset.lower() == "camels_us":
            folder = self.config.data_dir / "basin_mean_forcing" / self.config.forcings[0]
            forcing = next(folder.glob(f"**/{name}_*_forcing_leap.txt"))
            return float(forcing.read_text(encoding="utf-8").split()[0])
        latitude = _stated_or_usual(self.stated.latitude, "--latitude", attributes, _LATITUDES)
        return latitude if latitude is not None and abs(latitude) <= 90 else None  # LamaH's is in metres


def _attributes(loader: Any, name: str) -> pd.Series:
    """The basin's attributes that are numbers. A run that takes none needs none on disk."""
    with suppress(OSError, RuntimeError, ValueError, LookupError):
        return loader._load_attributes().select_dtypes("number").loc[name].rename(str)
    return pd.Series(dtype=float)


def _stated_or_usual(
    stated: float | str | None, option: str, attributes: pd.Series, usual: str
) -> float | None:
    """A `stated` number or attribute, or else the first attribute with a `usual` name."""
    if stated is None:
        names = [name for name in attributes.index if re.fullmatch(usual, name.casefold())]
        return float(attributes[names[0]]) if names else None
    if not isinstance(stated, str):
        return stated
    if stated not in attributes:
        raise HydrokeError(f"{option} {stated} is neither a number nor an attribute. {_listed(attributes)}")
    return float(attributes[stated])


def _listed(attributes: pd.Series) -> str:
    return f"The attributes are: {', '.join(attributes.index) or 'none'}."


def _inputs(loader: Any, names: Sequence[str], window: int) -> pd.DataFrame:
    """The days, pieced together from windows as the loader hands them to the model."""
    samples = (loader[number] for number in (*range(0, len(loader), window), len(loader) - 1))
    table = pd.concat(
        pd.DataFrame({name: sample["x_d"][name].flatten().numpy() for name in names}, sample["date"])
        for sample in samples
    )
    return table[~table.index.duplicated()].astype(float)


def river_record(data: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """Rain, temperature, PET and flow for the water-balance model: the network's own inputs, where it has them."""
    rains, pets, temperatures = (columns.named(kind, data) for kind in ("rain", "pet", "temperature"))
    if not rains:
        raise HydrokeError(
            f"No column is known to be the day's rain. Declare one of the inputs, {', '.join(columns.inputs)}, "
            f"as in --declare '{columns.inputs[0]}=rain'."
        )
    rain = data[rains[0]]
    if rains[0] not in columns.declared and rain.nunique() > 1 and rain.autocorr() > MOST_PERSISTENCE:
        raise HydrokeError(
            f"{rains[0]} changes too slowly to be the day's rain. If it is a running mean, give "
            f"--declare '{rains[0]}=state'. If it is the day's rain after all, declare it as rain."
        )
    record = {"flow": data.get(columns.target, float("nan")), "rain": rain}
    if pets:
        record["pet"] = data[pets[0]]
    highs, lows = ([name for name in temperatures if end in name.casefold()] for end in ("max", "min"))
    if means := [name for name in temperatures if name not in highs + lows]:
        record["temperature"] = data[means[0]]
    elif highs and lows:
        record["temperature"] = (data[highs[0]] + data[lows[0]]) / 2
    return pd.DataFrame(record).astype(float)
