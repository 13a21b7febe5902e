"""What a run's columns are, going by their names and by what the user declares."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from hydroke_torch.basin.units import UNITS
from hydroke_torch.errors import HydrokeError, require_choice
from hydroke_torch.experiments.declared_inputs import IN_OWN_UNITS, KINDS
from hydroke_torch.neuralhydrology.config import not_daily

_KINDS = {
    "state": r"(?<![a-z])swe|snow|soil|volsw|qobs|streamflow|discharge",
    "pet": r"^pet|potential_evap",
    "rain": r"prcp|precip|^rain|^prec(_|$)",
    "temperature": r"^t_?(max|min|mean|avg)|^(?!.*dewpoint).*temperature|^(2m_|air_)?temp(_|$)",
    "weather": r"rad|^vp|dayl|wind|press|humidity|dewpoint|dp_temp|wave",
}
_FLOW = r"^q|flow|discharge|runoff"
_FAR_TOO_HIGH = r"potential_evaporation_sum(_ERA5_LAND)?"
"""Caravan's PET from ERA5-Land, which is no use to a water-balance model."""


def _words(*patterns: str) -> str:
    return rf"(?<![a-z])({'|'.join(patterns)})(?![a-z])"


_SPREAD = _words("std", "stdev", "stddev", "sd", "var", "variance", "range")
_DERIVED = _words(
    r"(log|ln|sqrt|cbrt|boxcox|cum|roll|smooth|anom|norm|standardi|transform)[a-z]*",
    r"scaled|z|zscore|diff|delta|running|moving|ma|sma|ema|ewma?|api|antecedent|(sum|mean|avg)_?\d+(?!\d*m)",
    r"lag|lagged|lead|prev|previous|yesterday|tomorrow|weekly|monthly|annual|yearly|clim|climatology",
    r"frac|fraction|ratio|prob|probability|flag|mask|gap|type|count|duration",
)
_SEVERAL_DAYS = r"(?<![\d.])(?!1_?d)\d+_?(d|days?|w|weeks?|mo|months?|y|yrs?|years?)(?![a-z])"
_PART_OF_THE_WATER = _words(
    r"q?(min|max)(imum)?|median|peak|intensity|convective|solid|liquid|(base|quick)_?flow"
)
"""A day's lowest and highest temperature are weather, but no such part of its water can stand for the whole."""

_UNITS_IN_NAMES = {
    "mm/day": _words("mm", "mmd", "mmday", "mmpd") + r"|^discharge_spec(_obs)?$",
    "m3/s": _words(r"m3[/_]?s", "cms", "cumecs?") + r"|^discharge_vol(_obs)?$",
    "cfs": _words("cfs"),
}
_NOT_BY_THE_DAY = r"mm[/_ ]?(per[_ ])?(\d*h|hr|hour|s|sec|month|yr|year)(?![a-z])"
_LOADED_IN_MM = {"caravan": "streamflow", "lamah_a": "qobs", "lamah_b": "qobs", "lamah_c": "qobs"}
"""Flows whose names give no unit, and which neuralhydrology's loader of that data set gives in mm/day."""


@dataclass(frozen=True)
class Columns:
    """A run's daily `inputs`, and the `target` that is flow, in `flow_unit`. `declared` has the user's kinds."""

    inputs: tuple[str, ...]
    target: str
    flow_unit: str
    declared: Mapping[str, str]

    @classmethod
    def of(
        cls,
        inputs: Sequence[str],
        targets: Sequence[str],
        dataset: str,
        declared: Mapping[str, str],
        flow_unit: str | None,
    ) -> "Columns":
        for name, kind in declared.items():
            require_choice("column to declare", name, [*inputs, *targets])
            require_choice(f"kind for {name}", kind, ["flow"] if name in targets else KINDS)
        target, unit = _flow_target(targets, dataset, declared, flow_unit)
        plain_kinds = {name: IN_OWN_UNITS.get(kind, kind) for name, kind in declared.items()}
        columns = cls(tuple(inputs), target, unit, plain_kinds)
        for name in inputs:
            if f"{name}_".startswith(f"{target}_") or declared.get(name) == "flow":
                raise HydrokeError(f"Past flow as an input, {name}, is not covered. Use hk.examine_basins.")
        if doubtful := [name for name in inputs if columns._is_doubtful(name)]:
            raise HydrokeError(
                f"By their names, these inputs are statistics or transforms, and not a day's own weather: "
                f"{', '.join(doubtful)}. Declare each, as in --declare '{doubtful[0]}=state'. With state, the stores and "
                f"the laws are not tested. If it is the day's plain {_kind_by_name(doubtful[0])} after all, declare that."
            )
        return columns

    def kind(self, name: str) -> str | None:
        """What a column of the data set is, if that is declared or plain from its name."""
        declared = self.declared.get(name) or self.declared.get(_original(name))
        return declared or (None if self._is_doubtful(name) else _kind_by_name(name))

    def _is_doubtful(self, name: str) -> bool:
        if name in self.declared or _original(name) in self.declared:
            return False
        kind = _kind_by_name(name)
        return kind in ("rain", "pet", "temperature") and is_derived(name, kind)

    def named(self, kind: str, available: Iterable[str]) -> list[str]:
        """The `available` columns of a kind, best first: the network's own inputs, and those with plain names."""
        names = [
            name for name in available if self.kind(name) == kind and not re.fullmatch(_FAR_TOO_HIGH, name)
        ]
        order = {name: place for place, name in reversed(list(enumerate(map(_original, self.inputs))))}
        return sorted(names, key=lambda name: (is_derived(name, kind), order.get(name, len(order))))


def days_back(name: str) -> int:
    """The lag of a copy that neuralhydrology's `lagged_features` made, or else 0."""
    shift = re.search(r"_shift(-?\d+)$", name)
    return int(shift[1]) if shift else 0


def is_spread(name: str) -> bool:
    return bool(re.search(_SPREAD, name.casefold()))


def is_derived(name: str, kind: str) -> bool:
    """Whether the name speaks of something computed from that kind of variable, such as a running mean or a logarithm."""
    patterns = [_SPREAD, _DERIVED, _SEVERAL_DAYS, *([] if kind == "temperature" else [_PART_OF_THE_WATER])]
    return any(re.search(pattern, _original(name).casefold()) for pattern in patterns)


def _original(name: str) -> str:
    """The column that neuralhydrology copied or shifted to make this one."""
    return re.sub(r"(_copy\d+)?(_shift-?\d+)?$", "", name, count=1)


def _kind_by_name(name: str) -> str | None:
    return next(
        (kind for kind, pattern in _KINDS.items() if re.search(pattern, _original(name).casefold())), None
    )


def _flow_target(
    targets: Sequence[str], dataset: str, declared: Mapping[str, str], flow_unit: str | None
) -> tuple[str, str]:
    """The target that is the day's flow, and its unit."""
    named = [name for name in targets if re.search(_FLOW, name.casefold())]
    flows = [name for name in targets if name in declared]
    flows = flows or [name for name in named if not is_derived(name, "flow")]
    if named and not flows:
        raise HydrokeError(
            f"By its name, the target {named[0]} is a transform or a statistic of flow. Use hk.examine_basins, with a "
            f"`forward` that gives mm/day. If it is the day's plain flow after all, give --declare '{named[0]}=flow'."
        )
    if not flows:
        raise HydrokeError(
            f"No target of the run is known to be flow: {', '.join(targets)}. Say which is, as in "
            f"--declare '{targets[0]}=flow'."
        )
    if flow_unit and len(flows) > 1:
        raise HydrokeError(
            f"--flow-unit could be that of {' or '.join(flows)}. Choose one, as in --declare '{flows[0]}=flow'."
        )
    if flow_unit:
        return flows[0], flow_unit
    units = {name: _unit_by_name(name, dataset) for name in flows}
    for wanted in _UNITS_IN_NAMES:
        for name, unit in units.items():
            if unit == wanted:
                return name, wanted
    if re.search(_NOT_BY_THE_DAY, flows[0].casefold()):
        raise not_daily(f"By its name, the target {flows[0]} is not a day's flow")
    raise HydrokeError(
        f"The name of the target {flows[0]} does not give its unit. State it with --flow-unit: "
        f"{', '.join(UNITS['flow'])}."
    )


def _unit_by_name(name: str, dataset: str) -> str | None:
    if _LOADED_IN_MM.get(dataset) == name:
        return "mm/day"
    if re.search(_NOT_BY_THE_DAY, name.casefold()):
        return None
    return next((unit for unit, words in _UNITS_IN_NAMES.items() if re.search(words, name.casefold())), None)
