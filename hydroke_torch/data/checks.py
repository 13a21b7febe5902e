"""Whether a table is a river's record. Every `Basin` passes through `checked`, whatever it was made from."""

import pandas as pd

from hydroke_torch.data.audit import Audit
from hydroke_torch.data.codes import negative_codes, without_positive_codes
from hydroke_torch.data.gauge_checks import YEAR, check_gauge
from hydroke_torch.data.limits import within_limits
from hydroke_torch.errors import HydrokeError, require_within

MOST_RAIN = 13_000
"""mm a year: a little above the wettest places."""
MOST_PET, LEAST_PET, LEAST_PET_IF_MILD, LEAST_PET_IF_COLD = 4000, 50, 200, 10
MILD_CELSIUS, HOTTEST_MEAN_CELSIUS = 5, 42
HOTTEST_SUMMER_CELSIUS = 44
SHOWERY_MM = (1, 15)
"""A median below the first with one day in a hundred above the second is how rain behaves, and never PET."""
MOST_RUNOFF, MOST_RUNOFF_UNDER_A_YEAR = 2.0, 10.0
MOST_LOSS = 4000
"""mm a year of rain that does not run off: far more than can evaporate."""


def check_place(area_km2: float | None, latitude: float | None) -> None:
    if area_km2 is not None:
        require_within("The area", area_km2, 0.0001, 10_000_000)
    if latitude is not None:
        require_within("The latitude", latitude, -90, 90)


def checked(table: pd.DataFrame, latitude: float | None, audit: Audit) -> pd.DataFrame:
    """`table`, which has a row for every day, with gaps for what cannot be. A second pass changes nothing."""
    table = table.copy()
    for name in table.columns:
        table[name] = _screened(table[name], name, audit)
    _check_totals(table, audit)
    for name in table.columns:
        check_gauge(table[name], name, "the record", audit)
    _check_water_balance(table, audit)
    _check_hemisphere(table, latitude, audit)
    return table


def _screened(values: pd.Series, quantity: str, audit: Audit) -> pd.Series:
    label = f"the {quantity}"
    while True:  # with an impossible value gone, a code may stand far outside what is left
        known = values.count()
        coded = pd.Series(negative_codes(values, quantity), values.index)
        values = audit.drop(values, coded, quantity, label, "a code for a missing day")
        values = without_positive_codes(values, quantity, label, audit)
        values = within_limits(values, quantity, label, audit)
        if values.count() == known:
            return values


def _check_totals(table: pd.DataFrame, audit: Audit) -> None:
    counts, means = table.count(), table.mean()
    if counts.get("rain", 0) >= YEAR and (rain := YEAR * means["rain"]) > MOST_RAIN:
        audit.fail("rain-total", f"The rain comes to {rain:,.0f} mm a year. Check its unit (--rain-unit).")
    temperature = means["temperature"] if counts.get("temperature", 0) >= YEAR else None
    if temperature is not None and temperature > HOTTEST_MEAN_CELSIUS:
        raise HydrokeError(
            f"The temperature averages {temperature:.0f} °C. If it is °F, say so (--temperature-unit F)."
        )
    if temperature is not None and (summer := table["temperature"].quantile(0.95)) > HOTTEST_SUMMER_CELSIUS:
        problem = f"One day in twenty has a mean temperature over {summer:.0f} °C."
        audit.fail("impossible", f"{problem} If it is °F, say so (--temperature-unit F).")
    if counts.get("pet", 0) < 30:
        return
    least, most = LEAST_PET, MOST_PET
    if counts["pet"] < YEAR:  # it may be all winter, or all summer
        least, most = 0, 2 * MOST_PET
    elif temperature is not None:
        least = LEAST_PET_IF_MILD if temperature > MILD_CELSIUS else LEAST_PET_IF_COLD
    advice = "Check the column (--pet-column) and its unit (--pet-unit)."
    if not least <= (pet := YEAR * means["pet"]) <= most:
        problem = f"The PET comes to {pet:,.0f} mm a year, where {least:,} to {most:,} is plausible."
        audit.fail("pet-total", f"{problem} {advice}")
    elif temperature is not None and (table["pet"] - table["temperature"]).abs().median() < 0.01:
        audit.fail("pet-total", f"The PET is the same as the temperature. {advice}")
    elif table["pet"].median() < SHOWERY_MM[0] and table["pet"].quantile(0.99) > SHOWERY_MM[1]:
        audit.fail("pet-total", f"The PET comes in bursts, as rain does. Are the two swapped? {advice}")


def _check_water_balance(table: pd.DataFrame, audit: Audit) -> None:
    both = table.reindex(columns=["rain", "flow"]).dropna()
    rain, flow = YEAR * both.mean()
    if len(both) < 30 or not rain:
        return
    ratio, whole_year = flow / rain, len(both) >= YEAR
    advice = "Check the flow's unit (--flow-unit), the rain's (--rain-unit) and the area."
    if ratio > (MOST_RUNOFF if whole_year else MOST_RUNOFF_UNDER_A_YEAR):
        problem = f"Far more water leaves than falls: the runoff is {ratio:.1f} times the rain."
        audit.fail("runoff", f"{problem} {advice}")
    elif whole_year and rain - flow > MOST_LOSS and ratio < 0.15:
        problem = (
            f"Of {rain:,.0f} mm of rain a year, only {flow:,.0f} run off, and the rest cannot evaporate."
        )
        audit.fail("runoff", f"{problem} {advice}")
    elif ratio > 1:
        audit.remark(
            f"The runoff ratio is {ratio:.2f}: more water leaves than the gauges catch, as happens in mountains."
        )
    elif ratio < 0.02:
        audit.remark(
            f"The runoff ratio is only {ratio:.2g}. Unless the basin is arid, check the flow's unit and the area."
        )


def _check_hemisphere(table: pd.DataFrame, latitude: float | None, audit: Audit) -> None:
    if "temperature" not in table or latitude is None or abs(latitude) <= 15:
        return
    temperature, months = table["temperature"], table.index.month
    july_over_january = temperature[months == 7].mean() - temperature[months == 1].mean()
    if july_over_january * (1 if latitude > 0 else -1) < -5:
        audit.remark(
            f"At latitude {latitude:g} these temperatures peak in winter. Check its sign: south is negative."
        )
