"""Units. Inside the library, water is mm/day and temperature °C."""

import re
import unicodedata
from typing import Any

from hydroke_torch.errors import AreaNeeded, HydrokeError

AREA_OPTION = "--area (area_km2 in Python and in a list of basins)"
SQUARE_MILE_KM2 = 1.609344**2

_MM_PER_DAY = {
    "mm/day": 1.0,
    "cm/day": 10.0,
    "in/day": 25.4,
    "0.1mm": 0.1,
    "m/day": 1000.0,
    "kg/m2/s": 86400.0,
}
_M3_PER_SECOND = {"m3/s": 1.0, "cfs": 0.3048**3, "L/s": 1e-3, "ML/day": 1 / 86.4, "m3/day": 1 / 86400}
_CELSIUS = {"C": (1.0, 0.0), "F": (5 / 9, -160 / 9), "K": (1.0, -273.15), "0.1C": (0.1, 0.0)}

_DAY, _SECOND, _DEGREES = r"(/?d(ay)?|d(ay)?-1)", r"(/s(ec(ond)?)?|s(ec)?-?1?)", r"(°|o|deg(rees?)?)?"
_SPELLINGS = {
    "mm/day": rf"(mm|millimet(er|re)s?|kg/m2|kgm-2){_DAY}?",
    "cm/day": rf"cm{_DAY}?",
    "in/day": rf"in(ch(es)?)?{_DAY}?",
    "0.1mm": r"(0[.,]1|1/10|tenths?(of)?)mm|tenths",
    "m/day": rf"(m|met(er|re)s?)(ofwater(equivalent)?)?{_DAY}?",
    "kg/m2/s": rf"(kg/m2|kgm-2|mm){_SECOND}|kg/\(m2s\)",
    "m3/s": rf"(m3|cubicmet(er|re)s?){_SECOND}|cms|cumecs?",
    "cfs": rf"(ft3|cubicfeet){_SECOND}|cfs|cusecs?",
    "L/s": rf"(l|lit(er|re)s?){_SECOND}|lps",
    "ML/day": rf"(ml|megalit(er|re)s?){_DAY}?",
    "m3/day": rf"m3{_DAY}",
    "C": rf"{_DEGREES}c(elsius)?",
    "F": rf"{_DEGREES}f(ahrenheit)?",
    "K": rf"{_DEGREES}k(elvin)?",
    "0.1C": rf"(0[.,]1|1/10|tenths?(of)?){_DEGREES}c|tenths",
}
UNITS = {
    "rain": tuple(_MM_PER_DAY),
    "pet": tuple(_MM_PER_DAY),
    "temperature": tuple(_CELSIUS),
    "flow": (*_M3_PER_SECOND, "mm/day", "in/day"),
}


def find_unit(quantity: str, text: str) -> str | None:
    """The unit of `quantity` that `text` spells, such as m3/s for "m³ s-1"."""
    text = unicodedata.normalize("NFKC", text).lower().replace("−", "-")
    text = re.sub(r"[\s_^*·]", "", re.sub(r"[\s_]per[\s_]", "/", text))
    return next((unit for unit in UNITS[quantity] if re.fullmatch(_SPELLINGS[unit], text)), None)


def parse_unit(quantity: str, text: str) -> str:
    unit = find_unit(quantity, text)
    if unit is None:
        raise HydrokeError(f"Unknown {quantity} unit {text!r}. Use one of: {', '.join(UNITS[quantity])}.")
    return unit


def mm_per_day(unit: str, area_km2: float | None) -> float:
    """How many mm/day one `unit` of water is."""
    if unit in _MM_PER_DAY:
        return _MM_PER_DAY[unit]
    if area_km2 is None:
        raise AreaNeeded(f"Flow in {unit} needs the basin's area in km². Give {AREA_OPTION}.")
    return _M3_PER_SECOND[unit] * 86.4 / area_km2


def to_internal(values: Any, unit: str, area_km2: float | None = None) -> Any:
    scale, offset = _CELSIUS[unit] if unit in _CELSIUS else (mm_per_day(unit, area_km2), 0.0)
    return values * scale + offset
