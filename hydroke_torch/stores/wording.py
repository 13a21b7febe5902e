"""A store's measurement in words, and in millimetres of the storm.

`found` is a `Measurement`, or a row of a saved table with the same fields.
"""

import math
from typing import Any

from hydroke_torch.stores.rules import FLOORS, LEAST_LATE_SHARE

STORE_TITLES = {"slow": "Slow store", "soil": "Soil", "snow": "Snow"}
FAR_FACTOR = 1.5
"""An effect is far from the yardstick's if one is this many times the other."""
SOIL_FALSE_ALARMS = 1, 100
"""LSTMs whose soil was `learned` on a river without one, and their trials. From scripts/measure_stores.py."""
SLOW_FALSE_ALARMS, USUAL_FALSE_SLOW = (15, 100), 0.04
"""The same for the slow store of regional LSTMs, and the effect that most of those stay under."""


def millimetres(share: float, storm_mm: float) -> str:
    depth = share * storm_mm
    return f"{depth:z.0f}" if abs(depth) >= 9.95 else f"{depth:z.1f}"


def span(low: float, high: float, storm_mm: float) -> str:
    return f"{millimetres(low, storm_mm)} to {millimetres(high, storm_mm)}"


def behaviour(found: Any, storm_mm: float) -> str:
    """What the storm did, as a sentence without its full stop."""
    storm, size = f"storm of {storm_mm:.0f} mm", millimetres(abs(found.effect), storm_mm)
    more = "less" if millimetres(found.effect, storm_mm).startswith("-") else "more"
    if found.store == "soil":
        return f"A {storm} yields {size} mm {more} flow if another ended 15 days before it"
    if found.store == "snow":
        return f"A {storm} in the cold yields {size} mm {more} flow if spring comes than if the cold goes on"
    if more == "less":
        return f"A {storm}, with no other rain, lowers the flow by {size} mm from 16 to 75 days after it ends"
    return f"Of a {storm}, with no other rain, {size} mm arrive 16 to 75 days after it ends"


def uncertainty(found: Any, storm_mm: float) -> str:
    interval = f"90% interval {span(found.low, found.high, storm_mm)}"
    if found.seeds_tested > 1:
        which = " that could be tested" if found.seeds_tested < found.seeds else ""
        return f"{interval}; the {found.seeds_tested} seeds{which} give {span(found.least, found.most, storm_mm)}"
    return interval


def beside(yardstick: str, effect: float, storm_mm: float) -> str:
    """The end of a `behaviour`'s sentence, or nothing if the yardstick was not tested."""
    return "" if math.isnan(effect) else f"; in {yardstick}, {millimetres(effect, storm_mm)} mm"


def shortfall(found: Any, storm_mm: float) -> str:
    """Why a store that was tested does not count as present, as a clause."""
    floor = FLOORS[found.store]
    if found.seeds_present:
        return f"only {found.seeds_present} of {found.seeds} seeds pass"
    return {
        "floor": f"the effect is under the floor of {millimetres(floor, storm_mm)} mm",
        "interval": f"it varies so much between years that the interval starts below {millimetres(floor / 2, storm_mm)} mm",
        "late": f"it fades too fast, with under {LEAST_LATE_SHARE:.0%} of it coming after day 35",
        "cold": "the effect is small, and over twice as much runs off without any thaw",
    }[found.shortfall]


def far_from(reproduced: float, yardstick: str) -> str:
    """A sentence, or nothing if the two effects are alike or were not compared."""
    if not (reproduced < 1 / FAR_FACTOR or reproduced > FAR_FACTOR):
        return ""
    how = "far more" if reproduced > 1 else "far less"
    share = f" ({reproduced:,.0%} of it)" if reproduced >= 0.005 else ""
    return f"The network's is {how} than in {yardstick}{share}, though neither need be the river's figure."


def caveat(store: str, effect: float) -> str:
    """How far to trust a store that is present, as a sentence or nothing."""
    if store == "soil":
        false_alarms, trials = SOIL_FALSE_ALARMS
        return (
            f"In trials on made-up rivers with no soil, {false_alarms} of {trials} LSTMs wrongly passed this test; "
            "other rivers may mislead it more."
        )
    if store == "slow" and effect <= USUAL_FALSE_SLOW:
        false_alarms, trials = SLOW_FALSE_ALARMS
        return (
            f"So small an effect need not be the river's: on made-up rivers with no slow store, {false_alarms} of "
            f"{trials} regional LSTMs passed this test, most with under {USUAL_FALSE_SLOW:.0%} of the storm."
        )
    return ""
