"""A record at a glance, as tables of text."""

import pandas as pd

from hydroke_torch.data.basin import Basin, runs
from hydroke_torch.data.climate import potential_evaporation


def coverage(basin: Basin) -> pd.DataFrame:
    rows = []
    for name, values in basin.table.dropna(axis=1, how="all").items():
        span = values.loc[values.first_valid_index() : values.last_valid_index()]
        gaps = [stop - start for start, stop in runs(span.isna().to_numpy())]
        mean = f"{span.mean():.2f} {'°C' if name == 'temperature' else 'mm/day'}"
        rows.append(
            (
                name,
                span.index[0].date(),
                span.index[-1].date(),
                sum(gaps),
                len(gaps),
                max(gaps, default=0),
                mean,
            )
        )
    return pd.DataFrame(rows, columns=["Column", "From", "To", "Days missing", "Gaps", "Longest", "Mean"])


def yearly_totals(basin: Basin) -> pd.DataFrame:
    table = basin.table.filter(["rain", "pet", "flow"]).rename(
        columns={"rain": "Rain", "pet": "PET", "flow": "Runoff"}
    )
    if "PET" not in table and (derived := potential_evaporation(basin)) is not None:
        table["PET (Thornthwaite)"] = derived
    years = table.groupby(table.index.year)
    days = pd.Series(365 + table.index.is_leap_year, table.index.year).groupby(level=0).first()
    totals = years.mean().mul(days, axis=0).where(years.count().ge(0.9 * days, axis=0))
    totals.loc["Mean"] = totals.mean()
    return (
        totals.map(lambda total: "–" if pd.isna(total) else f"{total:,.0f}").rename_axis("Year").reset_index()
    )
