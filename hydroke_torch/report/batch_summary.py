"""A batch's summary page, and its two figures."""

from urllib.parse import quote

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from hydroke_torch.basin.climate import SNOWY, basins_by_climate
from hydroke_torch.models.registry import MODELS
from hydroke_torch.report.batch_answers import answers, store_findings
from hydroke_torch.report.batch_tables import (
    agreement_table,
    cell_table,
    effect_table,
    judged_components,
    law_table,
    laws_by_climate,
    median_skill_table,
    model_titles,
    reason_table,
    verdict_counts,
    verdict_table,
    verdict_words,
)
from hydroke_torch.report.page import embedded, render
from hydroke_torch.report.style import (
    LOWEST_DRAWN,
    Plot,
    blank,
    colour_of,
    label_skill_axes,
    name_of,
    styled,
)
from hydroke_torch.results.settings import Settings
from hydroke_torch.verdict.rules import VERDICTS

_VERDICT_COLOURS = dict(
    zip(VERDICTS[::-1], ("#cdbbe6", "#6cc9a8", "#a9d3ee", "#ffd573", "#e3a488", "#dde2e8"), strict=True)
)


def summary_page(
    summary: pd.DataFrame,
    pooled: pd.DataFrame,
    cells: pd.DataFrame | None,
    title: str,
    description: str,
    settings: Settings,
    notes: tuple[str, ...],
    unreported: set[str],
) -> str:
    finished = summary[summary["status"] == "finished"]
    failed = summary[summary["status"] == "failed"]
    with styled():
        plots = [embedded(draw(finished)) for draw in (_verdict_plot, _skill_plot) if len(finished)]
    return render(
        "summary.html",
        title=title,
        answers=answers(pooled, finished, settings),
        findings=store_findings(pooled, finished),
        description=description,
        settings=settings,
        effects=effect_table(pooled, finished) if len(pooled) else None,
        cells=None if cells is None else cell_table(cells),
        laws_by_climate=laws_by_climate(finished) if settings.laws else None,
        notes=notes,
        unreported=unreported,
        plots=plots,
        finished=finished.assign(link=[f"{quote(folder)}/report.html" for folder in finished["folder"]]),
        failed=failed[["name", "reason"]].set_axis(["Basin", "Reason"], axis=1),
        components=judged_components(finished),
        open_verdicts=reason_table(finished, "undetermined_because"),
        untested=reason_table(finished, "untested_because"),
        verdicts=verdict_table(finished),
        skill=median_skill_table(finished),
        laws=law_table(finished),
        yardstick=MODELS[settings.model[0]],
        agreement=agreement_table(finished, settings.model) if len(settings.model) > 1 else None,
    )


def _verdict_plot(finished: pd.DataFrame) -> Plot:
    groups = {name: verdict_counts(group) for name, group in basins_by_climate(finished).items()}
    judged, colours = (
        judged_components(finished),
        {verdict: _VERDICT_COLOURS[verdict] for verdict in verdict_words(finished)},
    )
    figure, panels = blank(1.2 + 0.4 * len(groups), 1, len(judged), sharey=True)
    for axes, component in zip(panels.flat, judged, strict=True):
        counts = pd.DataFrame([table.loc[component] for table in groups.values()], list(groups))
        shares = counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
        for verdict, colour in colours.items():
            left = shares.cumsum(axis=1)[verdict] - shares[verdict]
            bars = axes.barh(shares.index, shares[verdict], left=left, color=colour, edgecolor="white")
            labels = counts[verdict].astype(str).where(shares[verdict] >= 0.06, "")
            axes.bar_label(bars, labels, label_type="center", fontsize=8)
        axes.set(title=name_of(component), xlim=(0, 1), xticks=[], ylim=(len(groups) - 0.5, -0.5))
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    panels[0, 0].set_yticks(range(len(groups)), list(groups))
    keys = [Patch(color=colour, label=verdict) for verdict, colour in colours.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    reading = (
        "Each bar splits one climate's basins by verdict, and the numbers count basins. The words are explained below. "
        f"Dry means that PET is at least the precipitation, and snowy that {SNOWY:.0%} or more of it falls below 0 °C. "
        "A store that could not be tested gets its word from the neurons alone. "
        "The snowpack is judged only where winters are cold, or the model has a snow store."
    )
    return Plot(figure, "Verdicts by climate", reading)


def _skill_plot(finished: pd.DataFrame) -> Plot:
    figure, panels = blank(3.6, 1, 3, width_ratios=(3, 2, 2))
    spread, by_aridity, by_snow = panels.flat
    titles = model_titles(finished)
    yardstick = next(iter(titles), None)
    for model, title in titles.items():
        scores, colour = finished[f"{model}_nse"].clip(lower=LOWEST_DRAWN), colour_of(title)
        if scores.notna().any():
            spread.ecdf(scores.dropna(), color=colour, label=title, linewidth=1.6)
        if model in (yardstick, "network"):
            dots = {"color": colour, "s": np.clip(1000 / len(scores), 3, 20), "linewidths": 0}
            by_aridity.scatter(finished["aridity"], scores, **dots)
            by_snow.scatter(100 * finished["snow_fraction"], scores, **dots)
    label_skill_axes(spread, by_aridity)
    spread.legend(loc="upper left")
    by_snow.set(xlabel="Precipitation below 0 °C, %", ylabel="Test NSE", ylim=by_aridity.get_ylim())
    reading = (
        "A curve further right is a better model. Each dot is a basin. "
        f"An NSE below {LOWEST_DRAWN} is drawn at {LOWEST_DRAWN}."
    )
    return Plot(figure, "Skill over the basins", reading)
