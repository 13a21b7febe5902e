"""The answers that open a batch's summary, and that the terminal prints."""

import pandas as pd

from hydroke_torch.laws.rules import LAWS
from hydroke_torch.models.registry import MODELS
from hydroke_torch.report.batch_tables import broken_in, is_given_past_flow, median_of, verdict_words
from hydroke_torch.report.captions import ONE_SEED
from hydroke_torch.report.law_section import TITLES
from hydroke_torch.report.neuron_section import PAPER_BEST_R
from hydroke_torch.report.style import (
    Answer,
    listed,
    name_of,
    store_name,
    store_title,
)
from hydroke_torch.report.tables import number
from hydroke_torch.results.settings import Settings
from hydroke_torch.stores.rules import LEAST_NSE
from hydroke_torch.stores.wording import USUAL_FALSE_SLOW, caveat
from hydroke_torch.verdict.evidence import STORE_OF
from hydroke_torch.verdict.rules import BUILT_IN, LEARNED, UNDETERMINED


def answers(pooled: pd.DataFrame, finished: pd.DataFrame, settings: Settings) -> list[Answer]:
    """A report's four questions, over all the basins."""
    if finished.empty:
        return []
    model = MODELS[settings.model[0]]
    as_in_the_paper = ", as the paper found" if model.title == "AWBM" else ""
    texts = {
        "Do the networks fit?": _fit(finished, model.name, model.title),
        f"Do their neurons follow {model.title}'s components{as_in_the_paper}, and more than untrained ones do?": _neurons(
            finished, settings
        ),
        "Which stores do they act on?": _stores(pooled, finished),
        "Which laws of water do they break?": _laws(finished),
    }
    return [Answer(question, "", " ".join(sentences)) for question, sentences in texts.items()]


def _fit(finished: pd.DataFrame, model: str, title: str) -> list[str]:
    nse, alone = median_of(finished, "network_nse"), median_of(finished, "network_nse_on_weather")
    own, peer = (
        f"NSE on the test years is {number(nse, 3)} (1 is perfect)",
        number(median_of(finished, f"{model}_nse"), 3),
    )
    if not is_given_past_flow(finished):
        return [f"Their median {own}, against {title}'s {peer}."]
    persistence = number(median_of(finished, "persistence_nse"), 3)
    sentences = [
        f"Given past flow, their median {own}, against {persistence} for repeating yesterday's flow."
    ]
    if pd.notna(alone):
        sentences.append(f"On weather alone it is {number(alone, 3)}, against {title}'s {peer}.")
    return sentences


def _neurons(finished: pd.DataFrame, settings: Settings) -> list[str]:
    """For the two components in which the paper found its neurons."""
    judged = finished[finished["surface_flow"].notna() & finished["surface_flow"].ne(UNDETERMINED)]
    if judged.empty:
        return ["That could be judged in no basin."]

    def counts(column: str) -> str:
        found = judged[column].str.split().explode()
        return listed(f"{name_of(name, capital=False)} in {found.eq(name).sum()}" for name in PAPER_BEST_R)

    sentences = [
        f"Of the {_basins(len(judged))} where that could be judged, they follow {counts('followed')}."
    ]
    if not settings.controls:
        return [*sentences, "That may be chance, since they were not compared with untrained ones."]
    return [
        *sentences,
        f"They clearly beat untrained ones for {counts('beyond_untrained')}, which does not show that they use them.",
    ]


def _basins(count: int) -> str:
    return "1 basin" if count == 1 else f"{count} basins"


def _stores(pooled: pd.DataFrame, finished: pd.DataFrame) -> list[str]:
    rows, sentences = list(pooled[pooled["climate"] == "All"].itertuples()), []
    if BUILT_IN in verdict_words(finished):
        sentences.append("Their stores are built in, which is no evidence about the rivers.")
    elif rows:
        counts = listed(f"{store_name(row.component)} in {row.learned} of {row.basins}" for row in rows)
        sentences.append(f"Of the basins where each could be tested, they have learned {counts}.")
        if finished["seeds"].max() == 1 and any(row.learned for row in rows):
            sentences.append(ONE_SEED)
        if any(
            row.component == "baseflow" and row.learned and row.effect <= USUAL_FALSE_SLOW for row in rows
        ):
            sentences.append("The slow store's effect is so small that rivers without one can give it too.")
    untested = finished[finished[[f"{store}_effect" for store in STORE_OF]].isna().all(axis=1)]
    if len(untested):
        poor = (untested["network_nse_on_weather"] < LEAST_NSE).sum()
        sentences.append(f"In {len(untested)} of {_basins(len(finished))} no store could be tested.")
        if poor:
            sentences.append(
                f"In {poor} of those the networks do not simulate the river: on weather alone, their test NSE is "
                f"below {LEAST_NSE}."
            )
    return sentences


def store_findings(pooled: pd.DataFrame, finished: pd.DataFrame) -> list[str]:
    """How far to trust each store that is learned somewhere."""
    findings = []
    for row in pooled[(pooled["climate"] == "All") & (pooled["learned"] > 0)].itertuples():
        learned = finished[finished[row.component] == LEARNED]
        close = learned["marginal"].map(str.split).explode().eq(row.component).sum()
        counts = f"{store_title(row.component)}: learned in {_basins(row.learned)}, and a close call in {close} of them."
        findings.append(f"{counts} {caveat(STORE_OF[row.component], row.effect)}".strip())
    return findings


def _laws(finished: pd.DataFrame) -> list[str]:
    outcomes = {
        TITLES[law].lower(): finished[f"network_{law}"] for law in LAWS if f"network_{law}" in finished
    }
    if not any(own.count() for own in outcomes.values()):
        return ["That was not tested."]
    most_often_first = sorted(outcomes.items(), key=lambda item: -item[1].eq("broken").sum())
    broken = [f"{law} in {broken_in(own)}" for law, own in most_often_first if own.eq("broken").any()]
    return [
        f"They break {listed(broken)} basins."
        if broken
        else "They break none of those that could be tested, in any basin."
    ]
