"""What a column's header says: its role, its unit, and the words that are left over."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from hydroke_torch.basin.units import find_unit
from hydroke_torch.readers.joining import QUANTITY

DATE_PARTS = ("date", "year", "month", "day", "yday")

_TEMPERATURE = r"(air ?)?(t|te?mp|temperature?|temperatura|lufttemperatur)"
_FLOW = r"((stream ?|river ?)?flow|discharge|runoff|abfluss|durchfluss|debit|caudal|q(obs|mm|mean|ls)?)"
RAIN_WORDS = (r"rain(fall)?|regen|pluie|lluvia", r"precip(itation|itacion)?s?|prcp|prec|pcp|ppt|niederschlag")
_OF_THE_PACK = r"depth|height|pack|cover|melt|water|swe|we|on|density|albedo|frac\w*|days?"
_ROLES = {
    "date": r"dates?|date ?time|time|time ?stamp|datum|fecha|yyyy ?mm ?dd|date .*",
    "year": r"year|yr|yyyy|jahr",
    "month": r"month|mnth|mon|mo|monat|mm",
    "day": r"day|dy|dd|tag",
    "yday": r"yday|doy|jday|day of year",
    "station": r"(station|stn|site|gauge|gage(?=.)|monitoring location)( ?(id|no|number|name))?|id"
    r"|bureau .* station number",
    "kind": r"(param(eter)?|variable|element|statistic|measure|units?)( (id|code|cd|name|of measure))?",
    "latitude": r"lat|latitude",
    "tmax": rf"{_TEMPERATURE} ?(max(imum)?|high)|(max(imum)?|high) ?{_TEMPERATURE}|tx|tasmax",
    "tmin": rf"{_TEMPERATURE} ?(min(imum)?|low)|(min(imum)?|low) ?{_TEMPERATURE}|tn|tasmin",
    "temperature": rf"((daily|mean|avg|average) ?)*{_TEMPERATURE}( ?(mean|avg|average|air|\d ?m?))?|tas",
    "pet": r"(potential |pot |reference )?(pet|et|et[o0p]|pe|e|evap|evaporation|evapotranspiration|verdunstung)|evspsblpot",
    "flow": rf"((daily|mean|obs|observed|gauged|measured) )*(?P<before>sim\w* )?{_FLOW}(?P<after>\d|sim| .*)?",
    "snowfall": rf"(.* )?(snow ?fall|(?!.* ({_OF_THE_PACK}))(p?snow\d*|(neu)?schnee(fall)?|neige|nieve))( .*)?|prsn|sf",
    "rain": rf"(?P<before>.* )?({'|'.join(RAIN_WORDS)})(?P<after>\d*| .*)|(p|pr|rr) ?(?P<number>\d*)",
}
_NOT_A_DAILY_VALUE = re.compile(
    r"\b(flags?|attributes|source|qc|quality|qualifier|code|cd|status|cum\w*|accum\w*|period|days|hours|prob\w*|lag\w*"
    r"|anomaly|effective|excess|intensity|rolling|weekly|monthly|annual|\d+ ?d(ay)?|type|direction|comments?|notes?)\b"
)
_HARMLESS = (
    r"daily|mean|avg|average|total|sum|obs|observed|gauged|measured|amount|depth|rate|value|spec|of"
    r"|catchment|basin|areal|at|gauge|gage|station|site"
)
_PLACE = r"[a-z]+|(r?g|gau?ge|stn?|station|site)?\d+|[a-z]*\d{4,}[a-z]?"
_NOT_A_PLACE = (
    r"min(im\w*|s)?|max(im\w*)?|med(ian)?|st?d\w*|var(iance)?|cv|se|err(or)?s?|unc(ert\w*|or\w*)?|range|spread"
    r"|low(er)?|high(er)?|sigma|iqr|rmse|mae|dev(iation)?|resid\w*|delta|change|deficit|volume|ln|antecedent"
    r"|[ap]m|day(time)?|night\w*|morning|afternoon|evening|today|future|historic\w*|throughfall|stratiform"
    r"|upper|peak|percent\w*|pct|quant\w*|frac\w*|ratio|count|index|dur\w*|log(e|ar\w*)?|sqrt|norm(al\w*)?|diff\w*|bias|raw"
    r"|corr(e[cl]\w*)?|adj\w*|\w{3,}ed|model|forecast|net|snow(fall|melt|pack|depth|water)?|solid|liquid|frozen"
    r"|sim|mod|pred\w*|calc|est|fcs?t|gross|intercept\w*|canopy|stemflow|loss(es)?|infiltrat\w*|recharge|melt"
    r"|conv(e\w*)?|base(flow|line)?|quick|slow|surface"
    r"|prev\w*|next|yesterday|tomorrow|hour(ly)?|hr|week|month|year|mm|cm|inch(es)?|ft|cfs|met(er|re)s?|[f-z]"
)
_SCENARIO = r"wet(ter)?|dry|drier|hot|warm|20[2-9][05]s?|2100"
_SCALE = (
    r"(?<![a-z])[x×*/] ?10|(?<![\d.])10+( ?[x×^*]|'?s\b)|\b1e-?\d"
    r"|\b(tenths?|hundred|thousand|million|times|scaled)"
)
_NO_UNIT = rf"{_SCALE}|\b(sim|model|pred|forecast|calc|hbv|gr4j|awbm|lstm)"
_SIGNS = r"[%±^+]|[^\W\0-\u036f\u1e00-\u1eff]+"
"""What `_words` drops although it has a meaning: σ, %, or a word in another script."""
_BRACKETS = re.compile(r"[(\[{]([^)\]}]*)[)\]}]")


@dataclass(frozen=True)
class Header:
    """What a header says. `unit` is None if there is none, and as written if unknown. `rest` is the other words."""

    role: str | None = None
    unit: str | None = None
    rest: tuple[str, ...] = ()
    is_doubtful: bool = False

    @property
    def may_be_a_place(self) -> bool:
        """Whether `rest` could be a gauge's number or name. Only other gauges can bear that out."""
        numbers = sum(word.isdigit() for word in self.rest)
        shaped = all(re.fullmatch(_PLACE, word) for word in self.rest)
        other = any(re.fullmatch(_NOT_A_PLACE, word) for word in self.rest) or self.is_doubtful
        return shaped and numbers <= 1 and not other and not re.fullmatch(_SCENARIO, " ".join(self.rest))


def _words(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return " ".join(re.findall(r"[a-z0-9]+", plain.lower().replace("'s", "s")))


def split_unit(quantity: str, header: str) -> tuple[str, list[str], str | None]:
    """The header's name, its bracketed asides, and its unit, as in flow_m3_s, "Rain in mm" or "Q [L/s]"."""
    header = unicodedata.normalize("NFKC", header)
    tokens, asides = re.findall(r"[^\s_,]+", _BRACKETS.sub(" ", header)), _BRACKETS.findall(header)
    unit = next(filter(None, (find_unit(quantity, aside) for aside in asides)), None)
    asides = [aside for aside in asides if not unit or find_unit(quantity, aside) != unit]
    spans = [(start, stop) for stop in range(len(tokens), 1, -1) for start in range(1, stop)]
    for start, stop in spans:
        text = " ".join(tokens[start:stop])
        is_a_word = (len(text) == 1 or text.lower() == "in") and stop < len(tokens)
        if (found := find_unit(quantity, text)) and not is_a_word and unit in (None, found):
            if start > 1 and tokens[start - 1].lower() == "in":
                start -= 1
            tokens, unit = tokens[:start] + tokens[stop:], found
            break
    if unit is None:
        unit = asides.pop(0) if asides else next((token for token in tokens if "/" in token), None)
        tokens = [token for token in tokens if token != unit]
    name = re.sub(r"(?i) in$", "", " ".join(tokens))
    if re.search(_SCALE, " ".join([name, *asides]), re.I):
        unit = header  # the unit that it names is not the whole truth
    return name, asides, unit


@lru_cache(4096)
def understand(header: str) -> Header:
    if len(header) > 100 or not re.search("[A-Za-z]", header):
        return Header()
    for role, pattern in _ROLES.items():
        name, asides, unit = _BRACKETS.sub(" ", header), list[str](), None
        if role in QUANTITY:
            name, asides, unit = split_unit(QUANTITY[role], header)
        elif role == "year" or (role in DATE_PARTS[1:] and re.search(r"(?i)water|hydro|from|since", header)):
            # "Year (water)" is not the calendar's
            name = re.sub(r"(?i)\(y+\)", "", header)
        words = _words(name)
        match = re.fullmatch(pattern, words)
        if not match or (_NOT_A_DAILY_VALUE.search(words) and role != "kind"):
            continue
        if words == "e" and not find_unit("pet", unit or ""):  # it could be vapour pressure, or an easting
            continue
        left = _words(" ".join([*filter(None, match.groupdict().values()), *asides])).split()
        rest = tuple(word for word in left if not re.fullmatch(_HARMLESS, word))
        rest += tuple(re.findall(_SIGNS, " ".join([name, *asides]))) if role in QUANTITY else ()
        is_doubtful = bool(unit and not find_unit(QUANTITY[role], unit) and re.search(_NO_UNIT, unit, re.I))
        return Header(role, unit, rest, is_doubtful)
    return Header()


def is_understood(header: str) -> bool:
    """Whether every word is known, or is plainly a gauge's number or name: rain2, "Hyden rain", "Q at Hyden"."""
    meaning = understand(header)
    words = re.findall(r"[^\W_]+", header.replace("'s", "s"))
    introduced = re.search(r"\b(at|gauge|gage|station|site) ", _words(header))
    # Capitals mark a name only in a header that has words without them.
    names = {_words(word) for word in words if word.istitle() and any(w.islower() for w in words[:2])}
    return meaning.may_be_a_place and all(
        introduced or word in names or re.fullmatch(r"[a-e]|(?!10+$)[a-z]*\d+[a-z]?", word)
        for word in meaning.rest
    )
