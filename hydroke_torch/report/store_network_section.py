"""What only a store network's report can show: the water in each neuron, and where the rain went."""

import pandas as pd
from matplotlib import colormaps

from hydroke_torch.basin.periods import MEAN_YEAR_DAYS
from hydroke_torch.report.river_plots import close_up
from hydroke_torch.report.style import (
    BLACK,
    BLUE,
    GREY,
    PINK,
    SKY,
    Margins,
    Plot,
    blank,
    date_axis,
    name_of,
)
from hydroke_torch.report.tables import numbers, percentages, significant
from hydroke_torch.results.study import Study

_FATES = {
    "flow": "Flow",
    "evaporation": "Evaporation",
    "loss": "Loss to deep ground",
    "storage": "Rise in storage",
}
_LAYERS = {"snow": "Snow, from band to band", "soil": "Soil, from part to part", "routing": "Routing"}


def _daily_fates(study: Study) -> pd.DataFrame:
    """Each day's rain and what became of it. The first day has no rise in storage, and is left out."""
    balance = study.water_balance
    assert balance is not None
    return balance.assign(storage=balance["storage"].diff()).iloc[1:]


def fates(study: Study) -> pd.DataFrame:
    daily = _daily_fates(study)
    rows = (
        {"rain": "Rain"}
        | ({"added_rain": "Added by the catch factor"} if daily["added_rain"].any() else {})
        | _FATES
    )
    columns = {"Water": [*rows.values(), "Evaporative demand, for scale"]}
    for name, period in (("train", study.train), ("test", study.test)):
        days = daily[period.covers(daily.index)]
        means = days[list(rows)].mean()
        means["et"] = study.inputs["ET(t)"].reindex(days.index).mean()
        columns[f"{name_of(name)}, mm/year"] = numbers(MEAN_YEAR_DAYS * means, 0).tolist()
        columns[f"{name_of(name)}, of the rain"] = percentages(means / means["rain"]).tolist()
    return pd.DataFrame(columns)


def neurons(study: Study) -> pd.DataFrame:
    table = study.neurons

    def known(name: str) -> pd.Series:
        return significant(table[name]).where(table[name].notna(), "–")

    return pd.DataFrame(
        {
            "Neuron": table.index.to_series(),
            "Share of the area": percentages(table["area"]),
            "Capacity, mm": known("capacity"),
            "Time scale, days": known("time_scale"),
            **{f"{name.capitalize()}, mm": numbers(table[name], 1) for name in ("min", "mean", "max", "std")},
        }
    )


def contents(study: Study) -> Plot:
    year = study.activations.asfreq("D").loc[close_up(study)]
    layers = {name: units for name in _LAYERS if (units := year.filter(like=f"{name}.")).shape[1]}
    margins = Margins(right=1.2, bottom=0.3, down=0.4)
    figure, panels = blank(2.1 * len(layers), len(layers), margins=margins, sharex=True)
    for axes, (layer, units) in zip(panels.flat, layers.items(), strict=True):
        for number, (unit, content) in enumerate(units.items()):
            axes.plot(content, color=colormaps["viridis"](0.9 * number / (units.shape[1] - 1)), label=unit)
        axes.set(title=_LAYERS[layer], ylabel="mm", ylim=(0, None), xmargin=0)
        if units.shape[1] <= 9:
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, labelspacing=0.2)
        date_axis(axes)
    reading = "A typical test year. A snow or soil neuron's depth is over its own share of the basin."
    return Plot(figure, "The water in each neuron", reading)


def fates_by_month(study: Study) -> Plot:
    daily = _daily_fates(study)
    days = daily[study.test.covers(daily.index)]
    months = days.groupby(days.index.month).mean() * MEAN_YEAR_DAYS / 12
    figure, panels = blank(3.0, margins=Margins(bottom=0.3))
    axes, below = panels[0, 0], 0 * months["rain"]
    for (name, label), colour in zip(_FATES.items(), (BLUE, SKY, PINK, GREY), strict=True):
        axes.bar(
            months.index, months[name], bottom=below.where(months[name] > 0, 0), color=colour, label=label
        )
        below += months[name].clip(lower=0)
    label = "Rain, with the catch factor" if months["added_rain"].any() else "Rain"
    axes.plot(months["rain"] + months["added_rain"], "o-", color=BLACK, markersize=4, label=label)
    axes.set_xticks(range(1, 13), list("JFMAMJJASOND"))
    axes.set(ylabel="mm a month", ylim=(1.1 * min(0, months["storage"].min()), 1.05 * below.max()))
    axes.legend(ncols=5, loc="lower right", bbox_to_anchor=(1, 0.97))
    reading = (
        "Means over the test years. A month's bars add up to its rain. Below zero, the stores are drawn down."
    )
    return Plot(figure, "Where each month's rain went", reading)
