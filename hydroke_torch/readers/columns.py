"""Which of a sheet's columns hold what and in which unit, and the area, latitude and station that it states."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from hydroke_torch.basin.record import QUANTITIES
from hydroke_torch.basin.units import SQUARE_MILE_KM2, UNITS, find_unit
from hydroke_torch.errors import HydrokeError
from hydroke_torch.readers.headers import RAIN_WORDS, is_understood, split_unit, understand
from hydroke_torch.readers.joining import EXTREMES, QUANTITY
from hydroke_torch.readers.sheet import Sheet, bare

_GAP = r"""[ \t"',;:=#|]*"""
_UNIT = r"(?:km\^?[2²]|mi\^?[2²]|sq(?:uare|\.)? ?(?:km|kilomet(?:re|er)s?|mi(?:les?)?))"
_AREA = (
    rf"^{_GAP}(?:(?:catchment|drainage|basin|watershed)[ _])?area[ _(\[]*({_UNIT})?[)\]]?{_GAP}"
    rf"(\d+(?:\.\d+|,\d\d?)?){_GAP}({_UNIT})?\.?{_GAP}$"
)
_LATITUDE = (
    rf"^{_GAP}lat(?:itude)?(?: ?\((?:dd|dec\W*|deg\w*|°)\))?{_GAP}([-−]?\d+(?:[.,]\d+)?) ?(?:°|deg\w*)? ?"
    rf"(?:([NS])(?:orth|outh)?)?{_GAP}(?:long?(?:itude)?\b.*)?$"
)
_STATION = (
    r"^(?:# USGS|# GRDC-No\.:|station,id,|(?i:\W*(?:station|site|gauge)[ _]?(?:id|no|number)?\W+(?=\d{4})))"
    r" *(\d+[A-Z]?)\b"
)


@dataclass(frozen=True)
class Column:
    """A column to read. `role` may be an extra column's name. `unit` is None if unstated, and as written if unknown."""

    position: int
    header: str
    role: str
    unit: str | None = None

    @property
    def quantity(self) -> str:
        return QUANTITY.get(self.role, self.role)


def value_columns(sheet: Sheet, named: Mapping[str, tuple[str, ...]]) -> list[Column]:
    """The columns to read. Where any file has some `named` for a quantity, only those count. Snowfall must be named."""
    roles, units = recognised(sheet)
    kept = [name.lower() for name in named["extra"] if name.lower() in EXTREMES]
    roles = {n: role for n, role in roles.items() if role in kept or not named[QUANTITY[role]]}
    chosen: dict[int, str] = {}
    for quantity in (*QUANTITIES, "snowfall"):
        for n in sheet.named(named[quantity]):
            if chosen.setdefault(n, quantity) != quantity:
                problem = f"column {sheet.headers[n]!r} is named as both {chosen[n]} and {quantity}."
                advice = f"Tie each to its file, as in --{quantity}-column FILE:{sheet.headers[n]}."
                raise sheet.error(None, f"{problem} {advice}")
    read_anyway = (*QUANTITIES, *EXTREMES)
    extras = [n for n in sheet.named(named["extra"]) if bare(sheet.headers[n]) not in read_anyway]
    for n in extras:  # an extra input stops being a rival, but a quantity's only column stays that too
        if n in roles and (list(roles.values()).count(roles[n]) > 1 or understand(sheet.headers[n]).rest):
            del roles[n]
    roles = {n: role for n, role in roles.items() if n not in chosen}
    for role in dict.fromkeys(roles.values()):
        _check_no_doubt(sheet, role, [n for n in roles if roles[n] == role], known=set(units))
    if len(flows := [sheet.headers[n] for n in chosen if chosen[n] == "flow"]) > 1:
        raise sheet.error(None, f"{_listed(flows)} could each be flow. Give --flow-column a whole header.")
    alone = len({QUANTITY[role] for role in (roles | chosen).values()}) == 1
    columns = [
        Column(n, sheet.headers[n], role, units.get(n) or _unit(sheet, n, QUANTITY[role], alone))
        for n, role in sorted((roles | chosen).items())
    ]
    return columns + [Column(n, sheet.headers[n], bare(sheet.headers[n])) for n in extras]


def check_snowfall(columns: Mapping[Sheet, list[Column]], named: Mapping[str, tuple[str, ...]]) -> None:
    """Refuse snow beside rain until the user settles it: it may be precipitation, or a depth, or the pack."""
    snow = [one.headers[n] for one in columns if not one.layout.columns for n in one.with_role("snowfall")]
    rain = [column.header for own in columns.values() for column in own if column.role == "rain"]
    is_rain_alone = re.search(RAIN_WORDS[0], " ".join(rain), re.I)
    if named["snowfall"] and rain and not (is_rain_alone or named["rain"]):
        raise HydrokeError(f"{rain[0]!r} may hold the snow already. If not, name it with --rain-column.")
    if snow and is_rain_alone and not (named["rain"] or named["snowfall"]):
        raise HydrokeError(
            f"{snow[0]!r} stands beside {rain[0]!r}. If it is the day's snowfall as water, add it with "
            "--snowfall-column. If the rain already holds all precipitation, name that with --rain-column."
        )


def recognised(sheet: Sheet) -> tuple[dict[int, str], dict[int, str | None]]:
    """The role of each column of values, and the units of those that an agency's format defines."""
    roles: dict[int, str] = {}
    units: dict[int, str | None] = {}
    for pattern, (role, unit) in sheet.layout.columns.items():
        if role not in roles.values():
            for n, header in enumerate(sheet.headers):
                if re.fullmatch(pattern, header, re.I):
                    roles[n], units[n] = role, unit
    for n, header in enumerate(sheet.headers):
        meaning = understand(header)
        # Beside an agency's columns, a plainly named one is the user's own addition.
        agencys = sheet.layout.columns and (meaning.rest or header in sheet.layout.unread)
        if meaning.role in (*QUANTITIES, *EXTREMES) and not agencys:
            roles.setdefault(n, meaning.role)
    return roles, units


def _listed(headers: list[str]) -> str:
    return " and ".join(map(repr, headers))


def _check_no_doubt(sheet: Sheet, role: str, positions: list[int], known: set[int]) -> None:
    headers, option = [sheet.headers[n] for n in positions], f"--{QUANTITY[role]}-column"
    if len(headers) > 1 and not (role == "rain" and _are_gauges(headers)):
        several = "" if role in ("flow", *EXTREMES) else " Repeat it for gauges that are to be averaged."
        raise sheet.error(None, f"{_listed(headers)} could each be {role}. Pick one with {option}.{several}")
    if len(headers) == 1 and positions[0] not in known and not is_understood(headers[0]):
        meaning = understand(headers[0])
        raise sheet.error(
            None,
            f"{' '.join(meaning.rest) or meaning.unit!r} in the header {headers[0]!r} is not understood. If the "
            f"column is the day's {role}, name it with {option}. Scaled values need their true unit too.",
        )


def _are_gauges(headers: list[str]) -> bool:
    """Whether each header has a number or a place of its own, and they are not rain beside all precipitation."""
    meanings = [understand(header) for header in headers]
    distinct = len({meaning.rest for meaning in meanings}) == len(meanings)
    mixed = all(re.search(words, " ".join(headers), re.I) for words in RAIN_WORDS)
    return distinct and not mixed and all(meaning.rest and meaning.may_be_a_place for meaning in meanings)


def _unit(sheet: Sheet, position: int, quantity: str, alone: bool) -> str | None:
    """A column's stated unit. For a quantity `alone` in its sheet, that may be in a column or above the header."""
    header, below = sheet.headers[position], sheet.units.get(position, "")
    in_header = split_unit(quantity, header)[2]
    in_units_row = find_unit(quantity, below) or below.strip("-")
    stated = [in_header, in_units_row]
    if alone:
        elsewhere = re.findall(r"""(?im)^\W*units?["\t ,;:=]+([^",;\n]+)""", sheet.preamble)
        elsewhere += [sheet.top(n)[0] for n in sheet.with_role("kind") if "unit" in sheet.headers[n].lower()]
        stated += [find_unit(quantity, text) for text in elsewhere]
    known = sorted({unit for unit in stated if unit and unit in UNITS[quantity]})
    if len(known) > 1:
        raise sheet.error(None, f"column {header!r} has two units, {_listed(known)}. Which is right?")
    if in_units_row and in_units_row not in known and ("/" in below or not is_understood(f"rain at {below}")):
        return below  # such as x10: the header's unit is not the whole truth
    return next(iter(known), in_header or in_units_row or None)


def stated_areas(sheet: Sheet, decimal: str) -> list[float]:
    if sheet.layout.area_m2 and (match := re.search(sheet.layout.area_m2, sheet.head)):
        return [float(match[1]) / 1e6]
    return [
        float(figure.replace(",", ".")) * (1 if "k" in (before + after).lower() else SQUARE_MILE_KM2)
        for before, figure, after in re.findall(_AREA, sheet.preamble, re.I | re.M)
        if (before or after) and not (decimal == "," and "." in figure)  # 1.870 km² may then be 1870
    ]


def stated_latitudes(sheet: Sheet) -> list[float]:
    for position in sheet.with_role("latitude"):
        cells = sheet.text(position).drop_duplicates().str.replace(",", ".")
        figures = pd.to_numeric(cells, errors="coerce").loc[lambda degrees: degrees.abs() <= 90]
        if len(figures):
            south = re.search(r"\b(S|[Ss]outh)\b", f"{sheet.headers[position]} {sheet.units.get(position)}")
            return [float(-figures.abs().mean() if south else figures.mean())]
    latitudes = []
    text = sheet.head if sheet.layout.latitude else sheet.preamble
    for match in re.finditer(sheet.layout.latitude or _LATITUDE, text, re.I | re.M):
        degrees = float(match[1].replace("−", "-").replace(",", "."))
        latitudes.append(-abs(degrees) if match.groups()[-1] in ("S", "s") else degrees)
    return latitudes


def stations_of(sheet: Sheet, columns: list[Column]) -> pd.Series:
    """Each row's station, or "" if the file does not say."""
    for position in sorted(sheet.with_role("station"), key=lambda n: "name" in sheet.headers[n].lower()):
        names = sheet.text(position)
        if sheet.headers[position].lower() != "id" or not names.is_unique:  # an id may only number the rows
            return names.mask(names == "").ffill().fillna("")
    places = [understand(column.header).rest for column in columns if column.role == "flow"]
    name = " ".join(places[0]) if places and not sheet.layout.columns else ""
    stated = re.search(_STATION, sheet.preamble, re.M)
    return pd.Series(stated[1] if stated else name, sheet.cells.index)
