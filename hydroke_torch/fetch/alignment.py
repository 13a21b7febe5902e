"""Putting NOAA's morning readings on the day that they describe.

A reading covers the 24 hours before it, and the USGS's day runs from midnight to midnight. So rain that is read
at 7 a.m. fell mostly on the day before, and the highest temperature is that of the afternoon before. The lowest
is usually the same morning's, and stays.
"""

import pandas as pd

from hydroke_torch.data.periods import Period

NOON, MIDNIGHT = 1200, 2400
LONGEST_LAPSE_DAYS = 31
_MEANINGS = {"PRCP": "rain", "TMAX": "highest temperature"}
_DAY = pd.Timedelta(days=1)


def on_flow_days(rows: pd.DataFrame, period: Period) -> tuple[pd.DataFrame, list[str]]:
    """A station's text `rows` with morning readings a day earlier, and notes that say so.

    The new column MOVED names the values of each row that were read on the next morning.
    """
    columns: list[pd.DataFrame] = []
    moved, notes = {}, []
    for element, meaning in _MEANINGS.items():
        if element not in rows:
            continue
        readings = rows.reindex(columns=[element, f"{element}_ATTRIBUTES"]).dropna(subset=element)
        readings = readings.astype(object).where(readings.notna(), "")
        hour = _hour_read(readings[f"{element}_ATTRIBUTES"])
        in_morning = (hour < NOON).to_numpy()
        readings.index = readings.index.where(~in_morning, readings.index - _DAY)
        columns.append(_one_a_day(readings, element))
        moved[element] = readings.index[in_morning]

        wanted = period.covers(readings.index)
        if count := (in_morning & wanted).sum():
            notes.append(
                f"{meaning} on {count:,} days was read in the morning, and is moved to the day before "
                "to align it with the flow day."
            )
        if element == "PRCP" and (count := (hour.isna().to_numpy() & wanted).sum()):
            notes.append(f"rain on {count:,} days has no hour of reading, and keeps NOAA's date.")

    others = rows.drop(columns=[name for table in columns for name in table], errors="ignore")
    aligned = pd.concat([others, *columns], axis=1, sort=True)[rows.columns]
    if any(len(days) for days in moved.values()):
        aligned["MOVED"] = [" ".join(name for name in moved if day in moved[name]) for day in aligned.index]
    return aligned, notes


def _hour_read(attributes: pd.Series) -> pd.Series:
    """HHMM, from the fourth of NOAA's attributes. A short lapse between two equal hours takes that hour."""
    text = attributes.astype(str).str.extract(r"^(?:[^,]*,){3}\s*(\d{3,4})\s*$", expand=False)
    hour = text.astype(float)
    hour = hour.where((hour > 0) & (hour <= MIDNIGHT))  # 9999 is unknown, and 0000 could be either midnight
    known_on = hour.index.to_series().where(hour.notna())
    is_short = known_on.bfill() - known_on.ffill() <= (LONGEST_LAPSE_DAYS + 1) * _DAY
    return hour.ffill().where(is_short & (hour.ffill() == hour.bfill()))


def _one_a_day(readings: pd.DataFrame, element: str) -> pd.DataFrame:
    """Where an observer changes to mornings, two readings share a day. No rain is lost, nor a quality flag."""
    single = readings[~readings.index.duplicated()].copy()
    for day in readings.index[readings.index.duplicated()]:
        values = readings.loc[day, element].astype(float)
        attributes = readings.loc[day, f"{element}_ATTRIBUTES"]
        failed_checks = attributes[attributes.str.match(r"[^,]*,[^,\s]")]
        single.loc[day, element] = f"{values.sum() if element == 'PRCP' else values.max():.1f}"
        single.loc[day, f"{element}_ATTRIBUTES"] = [*failed_checks, *attributes][0]
    return single
