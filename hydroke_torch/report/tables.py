"""Tables as people read them: text, in the user's flow unit. The page and the terminal share them."""

import pandas as pd

from hydroke_torch.metrics import THRESHOLDS
from hydroke_torch.models.extensions import ADDED
from hydroke_torch.report.style import name_of, unit_label
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.modelled import Judged, Modelled, metrics_of
from hydroke_torch.results.study import Study
from hydroke_torch.stores.wording import millimetres
from hydroke_torch.verdict.evidence import MAIN, STORE_OF

PAGE_CHARACTERS = 118
"""About what fits across a page of 1,200 px."""
FINER_THRESHOLDS = [f"TS{x}" for x in THRESHOLDS if x < 100]
"""The scores that are left out for a narrow screen."""
BEYOND_A_TERMINAL = ["R", "AARE, %", "TS100"]


def number(value: float, digits: int = 2) -> str:
    return "–" if pd.isna(value) else f"{value:z,.{digits}f}"


def numbers(values: pd.Series, digits: int = 2) -> pd.Series:
    return values.map(lambda value: number(value, digits))


def percentages(values: pd.Series) -> pd.Series:
    return values.map(lambda value: "–" if pd.isna(value) else f"{value:z.0%}")


def significant(values: pd.Series) -> pd.Series:
    return values.map(lambda value: f"{value:,.0f}" if abs(value) >= 100 else f"{value:z#.3g}".rstrip("."))


def area(km2: float) -> str:
    return f"{km2:,.0f}" if km2 >= 100 else f"{km2:.3g}"


def signed(values: pd.Series, digits: int) -> pd.Series:
    return values.map(lambda value: "–" if pd.isna(value) else f"{value:+z,.{digits}f}")


def between(low: pd.Series, high: pd.Series) -> pd.Series:
    sign = (low < 0).map({True: " to ", False: "–"})  # a dash beside a minus would be misread
    return (numbers(low) + sign + numbers(high)).where(low.notna(), "–")


def in_parts(table: pd.DataFrame, labels: int) -> list[pd.DataFrame]:
    """A table too wide for the page as several, each starting with its first `labels` columns."""
    widths = [_width(name, cells) for name, cells in table.items()]
    room = PAGE_CHARACTERS - sum(widths[:labels])
    parts: list[list[int]] = [[]]
    for column in range(labels, len(widths)):
        if parts[-1] and sum(widths[n] for n in parts[-1]) + widths[column] > room:
            parts.append([])
        parts[-1].append(column)
    return [table.iloc[:, [*range(labels), *part]] for part in parts]


def _width(heading: object, cells: pd.Series) -> int:
    """A column's characters with its padding. A heading wraps at its words, and a long cell wraps too."""
    texts = [*str(heading).split(), *map(str, cells)]
    return 3 + min(30, max(map(len, texts), default=0))


def scores(metrics: pd.DataFrame, flow_unit: str, flow_factor: float) -> pd.DataFrame:
    return pd.DataFrame(
        {
            **{name.upper(): numbers(metrics[name], 3) for name in ("nse", "r", "kge")},
            "Bias, %": signed(metrics["bias"], 1),
            f"RMSE, {unit_label(flow_unit)}": significant(metrics["rmse"] * flow_factor),
            "AARE, %": numbers(metrics["aare"], 1),
            **{f"TS{x}": numbers(metrics[f"ts{x}"], 1) for x in THRESHOLDS},
        }
    )


def skill(run: Modelled) -> pd.DataFrame:
    metrics = metrics_of(run).sort_values("period", ascending=False, kind="stable")
    titles = {one.model.name: one.model.title for one in run.calibrations}
    labels = {
        "Period": metrics["period"].map(name_of),
        "Model": metrics["model"].map(lambda name: titles.get(name) or name_of(name)),
    }
    return pd.DataFrame(labels).join(scores(metrics, *run.unit))


def main_skill(run: Modelled) -> pd.DataFrame:
    return skill(run).drop(columns=FINER_THRESHOLDS)


def short_skill(run: Modelled) -> pd.DataFrame:
    """For a terminal: the last period, which is the test if there is one. The linear model would need explaining."""
    table = main_skill(run).drop(columns=BEYOND_A_TERMINAL)
    period = table["Period"].iloc[-1]
    shown = table[(table["Period"] == period) & (table["Model"] != name_of("linear"))]
    return shown.drop(columns="Period").rename(columns={"Model": f"{period} years"})


def with_interval(metrics: pd.DataFrame, score: str, digits: int) -> pd.Series:
    low, high = metrics[f"{score}_low"], metrics[f"{score}_high"]
    ends = " (" + numbers(low, digits) + " to " + numbers(high, digits) + ")"
    return numbers(metrics[score], digits) + ends.where(low.notna(), "")


def skill_intervals(run: Modelled) -> pd.DataFrame:
    metrics, seeds = metrics_of(run), None if isinstance(run, Calibration) else run.seeds
    intervals = {score.upper(): with_interval(metrics, score, 3) for score in ("nse", "kge")}
    table = skill(run)[["Period", "Model"]].assign(**intervals)
    if seeds is not None and len(seeds) > 1:
        ranges = {
            period: " to ".join(numbers(seeds[f"{period}_nse"].agg(["min", "max"]), 3))
            for period in ("train", "test")
        }
        is_network = metrics["model"] == "network"
        table["NSE, range over seeds"] = metrics["period"].map(ranges).where(is_network, "–")
    return table


def depths(verdicts: pd.DataFrame, effect: str) -> pd.Series:
    """A column of effects, in millimetres of each row's storm."""
    cells = map(millimetres, verdicts[effect], verdicts["storm_mm"])
    return pd.Series(list(cells), verdicts.index, dtype=str).where(verdicts[effect].notna(), "–")


def verdict_grid(verdicts: pd.DataFrame, labels: pd.Series, heading: str) -> pd.DataFrame:
    """A row for each label and a column for each component, with the verdict and any effect."""
    cells = verdicts["verdict"] + verdicts["marginal"].map(lambda near: " †" if near else "")
    cells += (", " + depths(verdicts, "effect") + " mm").where(verdicts["effect"].notna(), "")
    cells += (", " + percentages(verdicts["reproduced"])).where(verdicts["reproduced"] > 0, "")
    grid = cells.groupby([labels, verdicts["component"]], sort=False).first().unstack()
    grid = grid.reindex(index=labels.unique(), columns=verdicts["component"].unique())
    return grid.fillna("–").rename(columns=name_of).rename_axis(heading).reset_index(allow_duplicates=True)


def days_scored(run: Modelled) -> str:
    periods = metrics_of(run).drop_duplicates("period")
    text = " and ".join(f"{row.days:,} {name_of(row.period).lower()} days" for row in periods.itertuples())
    dry = " and ".join(f"{count:,}" for count in periods["zero_flow_days"])
    left_out = f" AARE and TSx leave out {dry} days of zero flow." if periods["zero_flow_days"].any() else ""
    return f"Scored on {text}.{left_out}"


def parameters(run: Calibration) -> pd.DataFrame:
    remarks = dict.fromkeys(run.settings.fixed, "fixed") | dict.fromkeys(run.fit.on_bounds, "on a bound")
    rows = [
        (name, {**run.model.parameters, **ADDED}[name].meaning, f"{value:.4g}", remarks.get(name, ""))
        for name, value in run.parameters.items()
    ]
    return pd.DataFrame(rows, columns=["Parameter", "Meaning", "Value", "Remark"])


def questions(found: Examination) -> pd.DataFrame:
    """The probes' figures behind each verdict, as medians over seeds, with a column for each component."""
    v = found.verdicts[found.verdicts["seeds"] > 0].set_index("component")

    def over_seeds(score: str) -> pd.Series:
        evidence = found.findings.evidence
        own = evidence[
            (evidence["yardstick"] == MAIN) & (evidence["layer"] == evidence["component"].map(v["layer"]))
        ]
        scores = own[score].groupby(own["component"])
        return between(scores.min(), scores.max()).reindex(v.index).where(v["seeds"] > 1, "–")

    rows = {
        "Layer": v["layer"],
        "1. R² from all neurons": numbers(v["r2"]) + " (" + between(v["r2_low"], v["r2_high"]) + ")",
        "1. R², range over seeds": over_seeds("r2"),
        "1. p, against other years": numbers(v["p_years"], 4),
        "2. Untrained networks' R²": numbers(v["untrained_r2"]),
        "2. Raw inputs' best |r|, and R²": numbers(v["inputs_r"]) + ", " + numbers(v["inputs_r2"]),
        "2. Smoothed weather's R², for scale": numbers(v["smoothed_weather_r2"]),
        "2. p, against untrained networks": numbers(v["p_untrained"], 4),
        "3. R² from forecast and season": numbers(v["forecast_r2"]),
        "3. with untrained neurons": numbers(v["untrained_joint_r2"]),
        "3. with trained neurons": numbers(v["joint_r2"]),
        "3. p, against untrained neurons": numbers(v["p_forecast"], 4),
    }
    table = pd.DataFrame(rows).T.rename(columns=name_of)
    return table.rename_axis("Question").reset_index(allow_duplicates=True)


def verdicts(found: Examination) -> pd.DataFrame:
    """Each component's word, as in verdicts.csv."""
    v = found.verdicts
    is_slow = v["component"].map(STORE_OF).eq("slow") & (found.stores is not None)
    return pd.DataFrame(
        {
            "Component": v["component"].map(name_of) + is_slow.map({True: " (slow store)", False: ""}),
            "Verdict": v["verdict"] + v["marginal"].map(lambda near: ", marginal" if near else ""),
        }
    )


def yardsticks(found: Examination) -> pd.DataFrame:
    table = found.findings.yardsticks
    return verdict_grid(table.assign(effect=float("nan")), table["yardstick"], "Components from")


def opinions(run: Judged) -> pd.DataFrame:
    return verdict_grid(run.opinions, run.opinions["yardstick"], "Against")


def seeds(study: Study) -> pd.DataFrame:
    table = study.seeds
    return pd.DataFrame(
        {
            "Seed": table["seed"].astype(str) + table["central"].map({True: " (most typical)", False: ""}),
            "Training NSE": numbers(table["train_nse"], 3),
            "Test NSE": numbers(table["test_nse"], 3),
            "Test bias, %": signed(table["test_bias"], 1),
            "Epochs": table["epochs"].astype(str),
            "Stopped by": table["stop_reason"],
        }
    )


def sizes(table: pd.DataFrame) -> pd.DataFrame:
    names = table["hidden"].astype(str) + table["chosen"].map({True: " (chosen)", False: ""})
    return pd.DataFrame({"Hidden neurons": names, "Validation NSE": numbers(table["validation_nse"], 3)})
