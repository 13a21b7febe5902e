"""Agencies' formats, as data: most are an ordinary table with a preamble and their own column names."""

import re
from dataclasses import dataclass, field

_NO_FLOW = (r"(?i).*\b(dry|zfl|zeroflow)\b.*", "that are blank are marked as dry, and count as 0", "zero")
_BOM_PERIOD = "Period over which rainfall was measured (days)"
_GHCN_ROLES = {"PRCP": "rain", "TAVG": "temperature", "TMAX": "tmax", "TMIN": "tmin"}
UNREAD = {
    "a month to a row": r"(?i)\b(?!rain|prec)([a-z_]*)28\W+\1(?:29)\W+\1(?:30)\W+\1(?:31)\b(?!\W+\1(?:32))",
    "figures of fixed width with nothing between them": r"(?m)^\d{7}([\d-]\d\d\.\d)+ *$",
    "model results between markers": r"(?m)^EO[MC]$",
}
"""Layouts that would otherwise be blamed for a fault that they do not have."""


@dataclass(frozen=True)
class Flag:
    """A `column` of flags. Where it matches: drop the value, count it, zero a blank or take the flag's own figure."""

    column: str
    pattern: str
    meaning: str
    action: str = "drop"


@dataclass(frozen=True)
class Layout:
    """An agency's format, known by a `signature` in the file's first lines.

    `columns` maps a header's pattern to its role and unit; for each role the first pattern that matches wins.
    `usual_units` hold unless the user gives others. `unread` columns only look useful. `header` names the columns of a
    file that does not, from the line `first_row` on. Only rows that match `keep` are read.
    """

    name: str
    signature: str = ""
    columns: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    usual_units: dict[str, str] = field(default_factory=dict)
    header: tuple[str, ...] = ()
    first_row: str = r"\d+[-/.]\d+[-/.]\d+"
    keep: dict[str, str] = field(default_factory=dict)
    flags: tuple[Flag, ...] = ()
    area_m2: str = ""  # these two find the figure in the file
    latitude: str = ""
    note: str = ""
    unread: tuple[str, ...] = ()
    ordered: bool = True


def _header_with(*names: str) -> str:
    return "^" + "".join(rf"(?=.*(?<!\w){name}(?!\w))" for name in names)


_GHCN_FLAGS = (
    Flag("{}_ATTRIBUTES", r"[^,]*,[^,\s].*", "failing NOAA's quality checks"),
    Flag("{}_ATTRIBUTES", r"P,.*", "are marked by NOAA as missing but presumed zero, and are kept", "count"),
)

PLAIN = Layout("table")
NOAA = Layout(
    "NOAA daily summaries",
    _header_with("station", "date", r"(prcp|tmax|tavg)(?! ?[(\[])")
    + r"(?!.*(flow|discharge|runoff|rain|precip|\b(q|pet)[\W_]|\b(q|pet)$))",
    {name: (role, None) for name, role in _GHCN_ROLES.items()},
    usual_units={"rain": "mm/day", "temperature": "C"},
    unread=("EVAP", "evap"),
    flags=_GHCN_FLAGS,
)
GHCN = Layout(
    "GHCN-Daily",
    r"\A[A-Z]{2}\w[\w-]{8}\d{6}[A-Z][A-Z\d]{3}[ \d-]{5}",
    {name: (role, "0.1mm" if role == "rain" else "0.1C") for name, role in _GHCN_ROLES.items()},
    flags=_GHCN_FLAGS,
)
MOPEX = Layout(
    "MOPEX",
    r"\A\s*\d{4}[ \d]\d[ \d]\d(?:[ \d-]{4}\d\.\d{4}){5} *$",
    header=("year", "month", "day", "rain (mm)", "pet (mm)", "flow (mm/day)", "tmax (C)", "tmin (C)"),
)
WATER_DATA = Layout(
    "USGS Water Data API",
    _header_with("parameter_code", "unit_of_measure", "value"),
    {"value": ("flow", "cfs")},
    keep={"parameter_code": "0*60", "statistic_id": "0*3", "unit_of_measure": r"ft\^?3/s"},
    flags=(Flag("qualifier", *_NO_FLOW),),
    ordered=False,
)
CARAVAN = Layout(
    "Caravan",
    _header_with("total_precipitation_sum"),
    {
        "total_precipitation_sum": ("rain", None),
        "temperature_2m_mean": ("temperature", None),
        "potential_evaporation_sum_FAO_PENMAN_MONTEITH": ("pet", "mm/day"),
        "streamflow": ("flow", "mm/day"),
    },
    usual_units={"rain": "mm/day", "temperature": "C"},  # ERA5-Land itself has these names, in m and K
    note="ERA5-Land's potential evaporation is far too high, and is used only if --pet-column names it",
)
LAYOUTS = (
    GHCN,
    MOPEX,
    WATER_DATA,
    CARAVAN,
    NOAA,
    Layout(
        "USGS RDB",
        r"00060[_ ]00003",
        {r".*00060[_ ]00003": ("flow", "cfs")},
        flags=(Flag("{}_cd", *_NO_FLOW),),
    ),
    Layout("Daymet", r"^Latitude:.*Longitude:[\s\S]*Daymet"),
    Layout(
        "GRDC",
        r"^# Unit[^:]*: *m.{1,2}/s[\s\S]*^YYYY-MM-DD\W+hh:mm",
        {"Value|Original": ("flow", "m3/s")},
        flags=(
            Flag("Calculated", r"\d.*", "are as the GRDC corrected them", "take"),
            Flag("Flag", "99", "unfit"),
        ),
    ),
    Layout("HYDAT", r"^\W*ID\W+PARAM\W+Date\W+Value\W+SYM", {"Value": ("flow", "m3/s")}, keep={"PARAM": "1"}),
    Layout(
        "CAMELS-US forcing",
        r"^Year\s+Mnth\s+Day\s+Hr\s",
        latitude=r"\A\s*(-?[\d.]+)\s*\n.*\n.*\nYear",
        area_m2=r"\A.*\n.*\n\s*([\d.]+)\s*\nYear",
    ),
    Layout(
        "CAMELS-US flow",
        r"\A\s*\d{7,15}\s+\d{4}\s+\d\d\s+\d\d\s+-?\d+\.\d\d\s+[A-Z]",
        header=("station", "year", "month", "day", "flow (cfs)", "flag"),
        first_row=r"\d{7,15}",
    ),
    Layout(
        "BoM rainfall",
        r"Rainfall amount \(millimetres\)",
        {r"Rainfall amount \(millimetres\)": ("rain", "mm/day")},
        flags=(Flag(_BOM_PERIOD, r"([2-9]|\d\d+)(\.0)?", "totals of several days"),),
    ),
    Layout(
        "BoM Hydrologic Reference Station",
        r"ML/day[\s\S]*^\W*Date\W+Q\W+QCode|Bureau QCode",
        {r"Q|Flow \(ML\)": ("flow", "ML/day")},
        flags=tuple(Flag(name, "300|G", "filled in by a model") for name in ("QCode", "Bureau QCode")),
        latitude=r"^\W*Location:.*?(?<![\d.])(-?\d+\.\d+)\W{0,4}degrees ([NS])",
    ),
    Layout(
        "SILO",
        _header_with("YYYY-MM-DD", r"\w+_source"),
        {
            "daily_rain": ("rain", "mm/day"),
            "max_temp": ("tmax", "C"),
            "min_temp": ("tmin", "C"),
            "et_morton_wet": ("pet", "mm/day"),
            "et_short_crop": ("pet", "mm/day"),
        },
        latitude=r"\blatitude= *(-?\d+\.\d+)",
    ),
    Layout("NRFA flow", r"^\W*dataType\W+units\W+m3/s", header=("date", "flow (m3/s)", "flag")),
    Layout(
        "NRFA rainfall",
        r"^\W*dataType\W+parameter\W+Rain[\s\S]*^\W*dataType\W+units\W+mm",
        header=("date", "rain (mm)", "flag"),
    ),
)


def recognise(head: str) -> Layout:
    return next((one for one in LAYOUTS if re.search(one.signature, head, re.I | re.M)), PLAIN)
