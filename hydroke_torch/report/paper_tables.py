"""The tables for a paper. Their cells are the report's own, so that none says more than the report does."""

import re
from dataclasses import dataclass

import pandas as pd

from hydroke_torch.report import (
    advice,
    captions,
    comparison,
    law_section,
    neuron_section,
    regional,
    simulation,
    store_network_section,
    store_section,
    tables,
)
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.comparison import Comparison
from hydroke_torch.results.modelled import Judged, Modelled, examination_in, metrics_of
from hydroke_torch.results.physics import Physics
from hydroke_torch.results.regional import Regional
from hydroke_torch.results.result import Result
from hydroke_torch.results.simulation import Simulation
from hydroke_torch.results.stores import Stores
from hydroke_torch.results.study import Study

_STORES = (
    "An effect is the part of an added storm that behaves as it would in that store. It describes the model, and does not "
    "show that the river has the store. A store whose test is not passed need not be absent."
)
_LAWS = "A law holds if under 5% of the trials break it."
_AHEAD = "is given past flow, and so is scored one day ahead."


@dataclass(frozen=True, eq=False)
class PaperTable:
    """`name` is that of its files. Numbers 1, 2 and 4 are those of the same tables in Vidyarthi & Jain (2023)."""

    number: int
    name: str
    cells: pd.DataFrame
    caption: str


def tables_of(run: Result) -> list[PaperTable]:
    if not isinstance(run, Modelled):
        return [PaperTable(1, "table", *_only_table(run))]
    found = []
    if len(metrics_of(run)):
        caption = f"Skill. {captions.skill(run)}"
        if not isinstance(run, Calibration):
            caption += f" {captions.baselines(run.settings if isinstance(run, Study) else None)}"
            caption += f" The network {_AHEAD}" if run.takes_past_flow else ""
        found.append(PaperTable(1, "table_1_skill", tables.skill(run), caption))
    if isinstance(run, Study) and (run.water_balance is not None or "mean_contribution" in run.neurons):
        section = neuron_section if run.water_balance is None else store_network_section
        found.append(PaperTable(2, "table_2_neurons", section.neurons(run), captions.neurons(run)))
    if run.calibrations:
        found.append(PaperTable(3, "table_3_parameters", *_parameters(run.calibrations)))
    if not isinstance(run, Calibration) and len((examination := examination_in(run)).correlations):
        cells = neuron_section.correlations(examination, examination.correlations, controls=True)
        found.append(PaperTable(4, "table_4_correlations", cells, captions.correlations(examination)))
    if not isinstance(run, Calibration) or len(run.metrics):
        found.append(PaperTable(5, "table", *_in_short(run)))
    return found


def _only_table(run: Result) -> tuple[pd.DataFrame, str]:
    match run:
        case Simulation():
            cells = simulation.side_by_side(run) if run.has_several_runs else simulation.changes(run)
            return cells, f"Flow with {run.scenario}. {simulation.FLOOD_CAUTION}"
        case Regional():
            return regional.skill(run), "Median skill over the basins, on test days."
        case Comparison():
            ahead = (f" {name} {_AHEAD}" for name in comparison.given_past_flow(run))
            return comparison.skill(
                run
            ), f"Skill on the test days that the runs share. {captions.SCORES}{''.join(ahead)}"
        case Stores():
            return store_section.in_full(run), f"The store experiments. {_STORES}"
    assert isinstance(run, Physics)
    return law_section.grid(run), f"The laws of water. {_LAWS}"


def _parameters(calibrations: tuple[Calibration, ...]) -> tuple[pd.DataFrame, str]:
    each = {one.model.title: tables.parameters(one) for one in calibrations}
    cells = pd.concat(each, names=["Model"]).reset_index("Model")
    warnings = (warning for one in calibrations for warning in one.fit.warnings(one.model.title))
    caption = " ".join([f"The parameters of {' and '.join(each)}.", *warnings])
    if len(each) == 1:
        cells = cells.drop(columns="Model")
    return cells.loc[:, cells.ne("").any()], caption


def _in_short(run: Modelled) -> tuple[pd.DataFrame, str]:
    """Skill, verdicts, stores and laws, with a column for each model."""
    parts, sentences = (
        [_skill_rows(run)],
        ["The findings in short. Brackets are 90% intervals from resampling years."],
    )
    if not isinstance(run, Calibration):
        found = examination_in(run)
        parts.append(tables.verdicts(found).set_index("Component")["Verdict"].to_frame("Network"))
        sentences += _meanings(run)
        if found.stores:
            parts.append(_store_rows(found.stores, store_section.word_of(found)))
            sentences += [_STORES, *store_section.caveats(found), *advice.of_one_seed(found)]
        if found.laws:
            parts.append(law_section.grid(found.laws, run.metrics).set_index("Law"))
            sentences += [_LAWS, *law_section.cautions(found.laws)]
    table = pd.concat(parts).fillna("")
    network_first = sorted(table, key=lambda name: name != "Network")
    return table[network_first].rename_axis("Measure").reset_index(), " ".join(sentences)


def _meanings(run: Judged) -> list[str]:
    verdicts = examination_in(run).verdicts
    used = {*verdicts["verdict"], *(["marginal"] if verdicts["marginal"].ne("").any() else [])}
    sentences = [f"The network {_AHEAD}"] if run.takes_past_flow else []
    return sentences + [
        f"“{word.capitalize()}”: {meaning}" for word, meaning in captions.VERDICTS.items() if word in used
    ]


def _skill_rows(run: Modelled) -> pd.DataFrame:
    if metrics_of(run).empty:
        return pd.DataFrame()
    skill = tables.skill_intervals(run)[["Period", "Model", "NSE", "KGE"]].join(tables.skill(run)["Bias, %"])
    period, titles = skill["Period"].iloc[-1], ["Network", *(one.model.title for one in run.calibrations)]
    skill = (
        skill[(skill["Period"] == period) & skill["Model"].isin(titles)]
        .set_index("Model")
        .drop(columns="Period")
    )
    return skill.rename(columns={"Bias, %": "bias, %"}).add_prefix(f"{period} ").T


def _store_rows(stores: Stores, word: str) -> pd.DataFrame:
    rows = store_section.in_full(stores, word)
    effects = ", " + rows.iloc[:, 3] + " mm (" + rows["90% interval"] + ")"
    cells = rows["Result"] + effects.where(rows["90% interval"] != "–", "")
    labels = rows["Store"] + f", of a storm of {stores.storm_mm:.0f} mm"
    return cells.groupby([labels, rows["Model"]], sort=False).first().unstack(sort=False)


def for_a_spreadsheet(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with no figure that would be guarded like a formula, as the text +16.0 is. The first column holds names."""

    def plain(cell: object) -> object:
        words = str(cell)
        if re.fullmatch(r"[+-]?\d[\d,]*(\.\d+)?", words):
            return float(words.replace(",", ""))
        if re.fullmatch(r"[+-][\d,.]+ to [+-]?[\d,.]+", words):
            return f"from {words}"
        if re.match(r"-\d[\d,.]* ?[(,]", words):  # a score with its interval, or with its bias
            return words.replace("-", "−", 1)
        return "" if words == "–" else cell

    return pd.concat([table.iloc[:, :1], table.iloc[:, 1:].map(plain)], axis=1).reset_index(drop=True)
