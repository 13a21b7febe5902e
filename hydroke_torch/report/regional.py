"""A regional network's skill over its basins: the sentences, the tables and the figure."""

import pandas as pd

from hydroke_torch.basin.climate import basins_by_climate
from hydroke_torch.models.registry import MODELS
from hydroke_torch.report.style import LOWEST_DRAWN, Plot, blank, colour_of, label_skill_axes
from hydroke_torch.report.tables import numbers, signed, significant
from hydroke_torch.results.regional import Regional

GROUPS = {False: "Trained on", True: "Held out"}


def _tested(run: Regional) -> pd.DataFrame:
    """A row for each basin, with every model's scores as `model_nse`."""
    scores = run.metrics[run.metrics["period"] == "test"].drop(columns="held_out")
    return run.basins.merge(
        scores.rename(columns={name: f"network_{name}" for name in ("nse", "kge", "bias")})
    )


def _titles(run: Regional) -> dict[str, str]:
    models = [name for name in run.settings.model if f"{name}_nse" in run.metrics]
    return {"network": "Network"} | {name: MODELS[name].title for name in models}


def findings(run: Regional) -> list[str]:
    sentences = []
    for held_out, basins in _tested(run).groupby("held_out"):
        count = "the one basin" if len(basins) == 1 else f"the {len(basins)} basins"
        which = "held out, and run as if ungauged" if held_out else "trained on"
        sentence = f"In {count} {which}, the median test NSE is {basins['network_nse'].median():z.3f}"
        for model, title in list(_titles(run).items())[1:]:
            sentence += (
                f"; for {title}, calibrated to each basin's own flow, {basins[f'{model}_nse'].median():z.3f}"
            )
        sentences.append(f"{sentence}.")
    return sentences


def opening(run: Regional) -> list[str]:
    sentences = findings(run)
    if not run.metrics["held_out"].any():
        sentences.append(
            "No basin was held out, so this says nothing of ungauged ones. --hold-out 0.2 measures that."
        )
    if len(run.failed):
        sentences.append(f"Basins that failed, and are in none of these figures: {len(run.failed)}.")
    return sentences


def skill(run: Regional) -> pd.DataFrame:
    groups = {
        f"{GROUPS[held_out]}: {climate.lower()}": basins
        for held_out, group in _tested(run).groupby("held_out")
        for climate, basins in basins_by_climate(group).items()
    }
    medians = pd.DataFrame([basins.median(numeric_only=True) for basins in groups.values()])
    table = pd.DataFrame({"Medians on test days": list(groups), "Basins": map(len, groups.values())})
    return table.join(_scores(run, medians))


def _scores(run: Regional, table: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for model, title in _titles(run).items():
        columns[f"{title} NSE"] = numbers(table[f"{model}_nse"], 3)
        columns[f"{title} KGE"] = numbers(table[f"{model}_kge"], 3)
        columns[f"{title} bias, %"] = signed(table[f"{model}_bias"], 1)
    return pd.DataFrame(columns)


def seeds(run: Regional) -> pd.DataFrame:
    medians = run.seeds.merge(run.basins).groupby(["seed", "held_out"])["test_nse"].median().unstack()
    table = medians.apply(numbers, digits=3).rename(columns=GROUPS)
    return table.rename_axis(index="Seed", columns=None).reset_index()


def basins(run: Regional) -> pd.DataFrame:
    tested = _tested(run)
    labels = {
        "Basin": tested["name"],
        "Use": tested["held_out"].map(GROUPS),
        "Aridity": numbers(tested["aridity"]),
    }
    return pd.DataFrame(labels).join(_scores(run, tested))


def attributes(run: Regional) -> pd.DataFrame:
    ranges = run.networks.ranges
    ends = {
        "Least": significant(ranges["min"]),
        "Mean": significant(ranges["mean"]),
        "Most": significant(ranges["max"]),
    }
    return pd.DataFrame(ends).rename_axis("Attribute").reset_index()


def skill_plot(run: Regional) -> Plot:
    figure, panels = blank(3.6, 1, 2)
    (spread, by_aridity), titles = panels.flat, _titles(run)
    for held_out, group in _tested(run).groupby("held_out"):
        for model, title in titles.items():
            scores, colour = group[f"{model}_nse"].clip(lower=LOWEST_DRAWN), colour_of(model)
            if scores.notna().any():
                label = f"{title}, {GROUPS[held_out].lower()}"
                spread.ecdf(
                    scores.dropna(),
                    color=colour,
                    linestyle="--" if held_out else "-",
                    linewidth=1.6,
                    label=label,
                )
            by_aridity.scatter(
                group["aridity"], scores, 12, "none" if held_out else colour, edgecolors=colour, alpha=0.7
            )
    label_skill_axes(spread, by_aridity)
    if spread.lines:
        spread.legend(loc="upper left")
    reading = (
        "A curve further right is a better model. Each dot is a basin, and an open one was held out. "
        f"An NSE below {LOWEST_DRAWN} is drawn at {LOWEST_DRAWN}."
    )
    return Plot(figure, "Skill over the basins", reading)
