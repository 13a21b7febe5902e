"""Whether a table is a river's record. Every `Basin` passes through `checked`, whatever it was made from."""

import numpy as np
import pandas as pd

from hydroke_torch.basin.audit import Audit
from hydroke_torch.basin.evaporation import oudin_pet, sunshine_mm
from hydroke_torch.basin.gauge_checks import YEAR, check_gauge, check_steps_in_runoff
from hydroke_torch.basin.impossible_values import negative_codes, within_limits, without_positive_codes
from hydroke_torch.basin.units import UNITS
from hydroke_torch.errors import HydrokeError, require_within

LEAST_RAIN_IN_A_DESERT, LEAST_RAIN, MOST_RAIN = 1, 75, 13_000
"""mm a year. The most is a little above the wettest places."""
DESERT_WET_DAYS, DRIZZLE_MM = 50, 0.5
"""A desert has fewer wet days in a year. Rain in too large a unit has as many as ever, and all are drizzle."""
MOST_PET, LEAST_PET, LEAST_PET_IF_MILD, LEAST_PET_IF_COLD = 4000, 50, 200, 10
MILD_CELSIUS, HOTTEST_MEAN_CELSIUS, HOTTEST_SUMMER_CELSIUS = 5, 42, 44
SHOWERY_MM = (1, 15)
"""A median below the first with one day in a hundred above the second is how rain behaves, and never PET."""
MOST_RUNOFF, MOST_RUNOFF_UNDER_A_YEAR = 2.0, 10.0
LEAST_RUNOFF, LEAST_RUNOFF_IF_HUMID, SEMI_ARID_RAIN = 0.001, 0.02, 600
"""With less rain than that, in mm a year, a river may all but stop for years."""
MOST_LOSS = 4000
"""mm a year of rain that does not run off: far more than can evaporate."""
LEAST_OF_OUDIN, MOST_OF_OUDIN, MOST_WITHOUT_LATITUDE, PET_LEEWAY = 0.25, 3.0, 4.0, 300
"""Real basins' PET is 0.8 to 2.8 times Oudin's. The leeway, in mm a year, is for cold and windy ones."""
MOST_OF_SUNSHINE = 0.75
TROPICS, WINTER_WARMER_IN_TROPICS, WINTER_WARMER = (15, 23.5), 5, 2


def check_place(area_km2: float | None, latitude: float | None) -> None:
    if area_km2 is not None:
        require_within("The area", area_km2, 0.0001, 10_000_000)
    if latitude is not None:
        require_within("The latitude", latitude, -90, 90)


def checked(table: pd.DataFrame, latitude: float | None, audit: Audit) -> pd.DataFrame:
    """`table`, which has a row for every day, with gaps for what cannot be. A second pass changes nothing."""
    table = table.copy()
    for name, values in table.items():
        if (screened := without_codes(values, name, f"the {name}", audit)) is not values:
            table[name] = screened
    rain, pet, temperature = table.reindex(columns=["rain", "pet", "temperature"]).to_numpy().T
    _check_rain_total(_known(rain), audit)
    _check_temperature(_known(temperature), audit)
    _check_pet_total(pet, temperature, audit)
    for name, values in table.items():
        check_gauge(values, name, "the record", audit)
    check_together(table, latitude, audit)
    return table


def without_codes(values: pd.Series, quantity: str, label: str, audit: Audit) -> pd.Series:
    """Dated `values` with gaps for codes and for what cannot be. Where there is none, the very same series."""
    while True:  # with an impossible value gone, a code may stand far outside what is left
        given = values
        values = audit.drop(
            values, negative_codes(values, quantity), quantity, label, "a code for a missing day"
        )
        values = without_positive_codes(values, quantity, label, audit)
        values = within_limits(values, quantity, label, audit)
        if values is given:
            return values


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _check_rain_total(rain: np.ndarray, audit: Audit) -> None:
    advice = f"Check its unit (--rain-unit: {', '.join(UNITS['rain'])})."
    wet_days = np.count_nonzero(rain)
    if wet_days >= 30 and rain.max() < DRIZZLE_MM:
        audit.fail("rain-total", f"The rain is never more than {rain.max():.2g} mm in a day. {advice}")
    elif len(rain) >= YEAR and wet_days:
        least = LEAST_RAIN if YEAR * wet_days / len(rain) >= DESERT_WET_DAYS else LEAST_RAIN_IN_A_DESERT
        if not least <= (total := YEAR * rain.mean()) <= MOST_RAIN:
            digits = 0 if total > 1 else 2
            audit.fail("rain-total", f"The rain comes to {total:,.{digits}f} mm a year. {advice}")


def _check_temperature(temperature: np.ndarray, audit: Audit) -> None:
    if len(temperature) < YEAR:
        return
    advice = "If it is °F, say so (--temperature-unit F)."
    if temperature.mean() > HOTTEST_MEAN_CELSIUS:
        raise HydrokeError(f"The temperature averages {temperature.mean():.0f} °C. {advice}")
    if (summer := np.quantile(temperature, 0.95)) > HOTTEST_SUMMER_CELSIUS:
        audit.fail("impossible", f"One day in twenty has a mean temperature over {summer:.0f} °C. {advice}")


def _check_pet_total(pet: np.ndarray, temperature: np.ndarray, audit: Audit) -> None:
    apart = _known(np.abs(pet - temperature))
    pet, temperature = _known(pet), _known(temperature)
    if len(pet) < 30:
        return
    least, most = LEAST_PET, MOST_PET
    if len(pet) < YEAR:  # it may be all winter, or all summer
        least, most = 0, 2 * MOST_PET
    elif len(temperature) >= YEAR:
        least = LEAST_PET_IF_MILD if temperature.mean() > MILD_CELSIUS else LEAST_PET_IF_COLD
    advice = "Check the column (--pet-column) and its unit (--pet-unit)."
    if not least <= (total := YEAR * pet.mean()) <= most:
        problem = f"The PET comes to {total:,.0f} mm a year, where {least:,} to {most:,} is plausible."
        audit.fail("pet-total", f"{problem} {advice}")
    elif len(temperature) >= YEAR and 2 * np.count_nonzero(apart < 0.01) > len(apart):
        audit.fail("pet-total", f"The PET is the same as the temperature. {advice}")
    elif np.mean(pet < SHOWERY_MM[0]) > 0.5 and np.mean(pet > SHOWERY_MM[1]) > 0.01:
        audit.fail("pet-total", f"The PET comes in bursts, as rain does. Are the two swapped? {advice}")


def check_together(table: pd.DataFrame, latitude: float | None, audit: Audit) -> None:
    """Whether the quantities suit each other, and the latitude. `table` has a row for every day."""
    rain, flow, pet, temperature = table.reindex(columns=["rain", "flow", "pet", "temperature"]).to_numpy().T
    day_of_year = table.index.day_of_year.to_numpy()
    _check_hemisphere(temperature, day_of_year, latitude, audit)
    # The equator has the most sun, so it stands in for a latitude that is not known.
    sunshine = sunshine_mm(np.arange(367), latitude or 0)[day_of_year]
    oudin = oudin_pet(sunshine, temperature)
    _check_pet(pet, oudin, sunshine, MOST_WITHOUT_LATITUDE if latitude is None else MOST_OF_OUDIN, audit)
    _check_water_balance(rain, flow, oudin, audit)
    check_steps_in_runoff(rain, flow, table.index, audit)


def _yearly(*columns: np.ndarray) -> tuple[int, list[float]]:
    """How many days have all the columns, and their mm a year on those days."""
    shared = np.isfinite(sum(columns))
    count = int(np.count_nonzero(shared))
    return count, [YEAR * column[shared].sum() / max(count, 1) for column in columns]


def _check_hemisphere(temperature: np.ndarray, day: np.ndarray, latitude: float | None, audit: Audit) -> None:
    known = np.isfinite(temperature)
    january, july = temperature[known & (day <= 31)], temperature[known & (day > 181) & (day <= 212)]
    if latitude is None or abs(latitude) <= TROPICS[0] or min(len(january), len(july)) < 20:
        return
    winter_over_summer = (january.mean() - july.mean()) * np.sign(latitude)
    # A monsoon can make summer the cooler season.
    if winter_over_summer > (WINTER_WARMER if abs(latitude) > TROPICS[1] else WINTER_WARMER_IN_TROPICS):
        problem = f"At latitude {latitude:g} these temperatures peak in winter."
        audit.fail("latitude", f"{problem} Check its sign: south is negative.")


def _check_pet(pet: np.ndarray, oudin: np.ndarray, sunshine: np.ndarray, times: float, audit: Audit) -> None:
    """PET against Oudin's, of which it may be `times` as much, or without temperature against the sun alone."""
    count, (total, expected) = _yearly(pet, oudin)
    least, most = LEAST_OF_OUDIN * expected, times * expected + PET_LEEWAY
    cause = "temperature and latitude"
    if count < YEAR:
        count, (total, sun) = _yearly(pet, sunshine)
        least, most, cause = 0, MOST_OF_SUNSHINE * sun, "latitude"
    if count >= YEAR and not least <= total <= most:
        audit.fail(
            "pet-total",
            f"The PET comes to {total:,.0f} mm a year, far {'above' if total > most else 'below'} the {least:,.0f} "
            f"to {most:,.0f} that its {cause} can give. Check the column (--pet-column) and its unit (--pet-unit), "
            "or leave it out, so that PET is derived from temperature.",
        )


def _check_water_balance(rains: np.ndarray, flows: np.ndarray, oudin: np.ndarray, audit: Audit) -> None:
    count, (rain, flow) = _yearly(rains, flows)
    if count < 30 or not rain:
        return
    ratio, whole_year = flow / rain, count >= YEAR
    days_of_demand, (demand,) = _yearly(oudin)
    least = LEAST_RUNOFF_IF_HUMID if days_of_demand >= YEAR and rain > demand else LEAST_RUNOFF
    too_little = rain > SEMI_ARID_RAIN and 0 < ratio < least
    advice = "Check the flow's unit (--flow-unit), the rain's (--rain-unit) and the area."
    if ratio > (MOST_RUNOFF if whole_year else MOST_RUNOFF_UNDER_A_YEAR):
        problem = f"Far more water leaves than falls: the runoff is {ratio:.1f} times the rain."
        audit.fail("runoff", f"{problem} {advice}")
    elif whole_year and (too_little or (rain - flow > MOST_LOSS and ratio < 0.15)):
        problem = (
            f"Of {rain:,.0f} mm of rain a year, only {flow:,.3g} run off, and the rest cannot all evaporate."
        )
        audit.fail("runoff", f"{problem} {advice}")
    elif ratio > 1:
        audit.remark(
            f"The runoff ratio is {ratio:.2f}: more water leaves than the gauges catch, as happens in mountains."
        )
    elif ratio < LEAST_RUNOFF_IF_HUMID:
        audit.remark(
            f"The runoff ratio is only {ratio:.2g}. Unless the basin is arid, check the flow's unit and the area."
        )
