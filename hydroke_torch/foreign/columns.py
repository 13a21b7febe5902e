"""What the columns of neuralhydrology's data sets are, by their names."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd

from hydroke_torch.errors import HydrokeError

_KINDS = {
    "state": r"swe|snow|soil|qobs|streamflow|discharge",
    "pet": r"^pet|potential_evap",
    "rain": r"prcp|precip|^rain",
    "temperature": r"^t_?(max|min|mean|avg)|temperature(?<!dewpoint_temperature)",
    "weather": r"rad|^vp|dayl|wind|pressure|humidity|dewpoint|wave",
}
_FAR_TOO_HIGH = r"potential_evaporation_sum(_ERA5_LAND)?"
"""Caravan's PET from ERA5-Land, which is no use to a water-balance model."""
_FLOW_IN_MM = r"(?i).*mm.*|discharge_spec"


def kinds_of(names: Iterable[str], declared: Mapping[str, str]) -> dict[str, str]:
    """A name that is neither declared nor known is left out. So is a lagged copy, whose lag would be a guess."""
    found = {}
    for name in names:
        known = (kind for kind, pattern in _KINDS.items() if re.search(pattern, name.casefold()))
        if kind := declared.get(name) or (None if re.search(r"_shift\d+$", name) else next(known, None)):
            found[name] = kind
    return found


def flow_target(targets: list[str], dataset: str) -> str:
    """Caravan's plain `streamflow` is a depth too."""
    for name in targets:
        is_flow = re.search(r"(?i)^q|flow|discharge|runoff", name)
        if is_flow and (re.fullmatch(_FLOW_IN_MM, name) or (dataset, name) == ("caravan", "streamflow")):
            return name
    raise HydrokeError(
        f"No target of the run is known to be flow in mm/day: {', '.join(targets)}. Judge it with hk.examine_basins."
    )


def river_record(
    data: pd.DataFrame, inputs: list[str], target: str, declared: Mapping[str, str]
) -> pd.DataFrame:
    """Rain, temperature, PET and flow for the water-balance model: the network's own inputs, where it has them."""
    kinds = kinds_of(dict.fromkeys([*(name for name in inputs if name in data), *data]), declared)
    named = {kind: [name for name in kinds if kinds[name] == kind] for kind in _KINDS}
    if not named["rain"]:
        raise HydrokeError(
            f"None of its columns is known to be rain: {', '.join(data)}. Use --declare NAME=rain."
        )
    record = {"flow": data[target], "rain": data[named["rain"][0]]}
    if usable := [name for name in named["pet"] if not re.fullmatch(_FAR_TOO_HIGH, name)]:
        record["pet"] = data[usable[0]]
    highs, lows = (
        [name for name in named["temperature"] if end in name.casefold()] for end in ("max", "min")
    )
    if means := [name for name in named["temperature"] if name not in highs + lows]:
        record["temperature"] = data[means[0]]
    elif highs and lows:
        record["temperature"] = (data[highs[0]] + data[lows[0]]) / 2
    return pd.DataFrame(record).astype(float)
