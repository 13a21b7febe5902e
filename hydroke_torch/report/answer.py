"""The four questions that open a report and that the terminal prints, and their answers in plain words."""

from typing import Any

import pandas as pd

from hydroke_torch.experiments.scenario import NETWORK
from hydroke_torch.report import law_section, neuron_section, store_section
from hydroke_torch.report.style import Answer, capitalised, listed, name_of, store_name
from hydroke_torch.report.tables import number
from hydroke_torch.results.examination import Examination, on_weather_alone
from hydroke_torch.results.modelled import Judged, examination_in
from hydroke_torch.results.stores import Stores
from hydroke_torch.stores.rules import LEAST_NSE, is_most
from hydroke_torch.stores.wording import millimetres
from hydroke_torch.verdict.evidence import STORE_OF
from hydroke_torch.verdict.rules import BUILT_IN, ENCODED, LEARNED, TRACKED, UNDETERMINED

FIT = "Does the network fit?"
STORES = "Which stores does it act on?"
LAWS = "Which laws of water does it break, and by how much?"
GOOD_NSE = 0.7
LARGE_BIAS = 10
"""In percent."""
_EFFECTS = {
    "slow": "{} mm reach the river weeks later",
    "soil": "{} mm more run off wet ground than dry",
    "snow": "{} mm of snow wait for the thaw",
}


def answers(run: Judged) -> list[Answer]:
    found = examination_in(run)
    return [fit(run), neurons(found, model_title(run)), stores(found), laws(found)]


def model_title(run: Judged) -> str | None:
    """That of the water-balance model that the network is set beside, if there is one."""
    if run.calibrations:
        return run.calibrations[0].model.title
    return run.stores.models["title"].iloc[1] if run.stores else None


def grade(nse: float) -> str:
    if nse >= GOOD_NSE:
        return "well"
    return "roughly" if nse >= LEAST_NSE else "poorly"


def fit(run: Judged) -> Answer:
    alone = on_weather_alone(examination_in(run))
    if run.metrics is None:
        if alone is None:
            return Answer(FIT, "That was not scored here.")
        text = f"On weather alone, its median NSE on the test years is {number(alone.nse, 3)}, where 1 is perfect."
        return Answer(FIT, f"It fits {grade(alone.nse)}.", text)
    scores = run.metrics[run.metrics["period"] == "test"].set_index("model")
    nse, persistence = scores["nse"][NETWORK], scores["nse"]["persistence"]
    if pd.isna(nse):
        return Answer(
            FIT, "That cannot be scored,", "since the river's flow does not vary in the test years."
        )
    own = f"NSE on the test years is {number(nse, 3)} (1 is perfect)"
    models = [
        f"{one.model.title}'s {number(scores['nse'][one.model.name], 3)}" for one in run.calibrations[:1]
    ]
    yesterday = f"{number(persistence, 3)} for repeating yesterday's flow"
    if run.takes_past_flow:
        short = _grade_of_a_forecast(nse, persistence, alone)
        text = f"Given past flow, its {own}, against {yesterday}. {_as_a_simulation(alone, models)}"
    else:
        # A network that could not be run on the weather may see past flow under some other name.
        peers = models if alone and models else [*models, yesterday]
        short = f"It fits {grade(nse)}."
        text = f"Its {own}, against {listed(peers)}.{_bias(scores['bias'][NETWORK])}"
    if run.seeds is not None and run.seeds["test_nse"].map(grade).nunique() > 1:
        worst, best = run.seeds["test_nse"].agg(["min", "max"])
        given = ", given past flow," if run.takes_past_flow else ""
        short += " But its seeds differ."
        text += f" Their NSE{given} runs from {number(worst, 3)} to {number(best, 3)}."
    return Answer(FIT, short, text)


def _grade_of_a_forecast(nse: float, persistence: float, alone: Any) -> str:
    ahead = grade(nse) if nse > persistence else "no better than yesterday's flow"
    if alone is None:
        return f"It forecasts a day ahead {ahead}."
    if grade(alone.nse) == ahead:
        return f"It fits {ahead}, a day ahead and on weather alone."
    link = "but" if nse > persistence else "and"
    return f"It forecasts a day ahead {ahead}, {link} simulates the river {grade(alone.nse)}."


def _as_a_simulation(alone: Any, models: list[str]) -> str:
    """The experiments score every seed, and keep the medians."""
    if alone is None:
        return "It could not be run on weather alone."
    has_seeds = alone.best_nse > alone.worst_nse
    nse = f"{'its median over the seeds' if has_seeds else 'it'} is {number(alone.nse, 3)}"
    against = "".join(f", against {model}" for model in models)
    bias = _bias(alone.bias, "At the median, it then" if has_seeds else "It then")
    return f"On weather alone, fed its own forecasts, {nse}{against}.{bias}"


def _bias(percent: float, who: str = "The network") -> str:
    if not abs(percent) >= LARGE_BIAS:
        return ""
    return f" {who} gives {abs(percent):,.1f}% too {'much' if percent > 0 else 'little'} water."


def neurons(found: Examination, model: str | None) -> Answer:
    """`model` is the title of the water-balance model. Without one, the components are the user's own series."""
    followed_what = "the series that were given"
    if model:
        followed_what = f"{model}'s components" + (", as the paper found" if model == "AWBM" else "")
    question = f"Do its neurons follow {followed_what}, and more than untrained ones do?"
    best = neuron_section.best_neurons(found)
    judged = best[best["probe_verdict"] != UNDETERMINED]
    obstacles = found.verdicts[found.verdicts["obstacle"] != ""]
    if judged.empty:
        why = "".join(f"{capitalised(obstacle)}." for obstacle in obstacles["obstacle"].head(1))
        return Answer(question, "That cannot be judged.", why)

    followed = judged[judged["probe_verdict"].isin([TRACKED, ENCODED])]
    if followed.empty:
        short, sentences = "That was not shown.", [f"They were not found to follow {_names(judged, 'or')}."]
    else:
        ending, beside_untrained = _beside_untrained(followed)
        short = f"They follow {_names(followed)}, {ending}."
        sentences = [_correlations(judged, followed, model), beside_untrained]
    if len(close := _close_calls(judged, found.stores)):
        sentences.append(f"It is a close call for {_names(close)}.")
    if len(unjudged := obstacles[obstacles["component"].isin(found.correlations.columns)]):
        sentences.append(f"{capitalised(_names(unjudged))} could not be judged.")
    return Answer(question, short, " ".join(filter(None, sentences)))


def _correlations(judged: pd.DataFrame, followed: pd.DataFrame, model: str | None) -> str:
    """The paper's two figures, where they can be set beside ours. Otherwise the highest."""
    in_paper, r = neuron_section.PAPER_BEST_R, judged.set_index("component")["r"].abs().dropna()
    if model != "AWBM" or not set(in_paper) <= set(r.index):
        return f"The best neuron's correlation is {number(followed['r'].abs().max())}."
    ours = listed(f"{number(r[name])} with {name_of(name, capital=False)}" for name in in_paper)
    return f"The best neurons correlate by {ours} (the paper: {listed(map(number, in_paper.values()))})."


def _beside_untrained(followed: pd.DataFrame) -> tuple[str, str]:
    """The end of the short answer, and a sentence on the untrained networks."""
    if followed["untrained_r_high"].isna().all():
        return "but that may be chance", "They were not compared with untrained ones."
    better = followed[list(map(is_most, followed["seeds_beats_untrained"], followed["seeds"]))]
    encoded = followed[followed["probe_verdict"] == ENCODED]
    if better.empty:
        return "but not clearly more than untrained ones", ""
    beats = "They clearly beat untrained ones"
    if len(better) < len(followed):
        beats += f" for {_names(better)}"
    if encoded.empty:
        return (
            "but that is no evidence of learned physics",
            f"{beats}, but add nothing clear to what the forecast itself gives.",
        )
    where = "" if len(encoded) == len(better) else f" for {_names(encoded)}"
    return (
        "and more than untrained ones" + (" for some of these" if len(better) < len(followed) else ""),
        f"{beats}, and also add to the forecast itself{where}. That does not show that the network uses them.",
    )


def _close_calls(verdicts: pd.DataFrame, experiments: Stores | None) -> pd.DataFrame:
    """The verdicts that are marginal by one of the probes' thresholds, and not only by the storm's."""
    of_storms = {}
    if experiments:
        rows = experiments.table[experiments.table["model"] == NETWORK]
        of_storms = dict(zip(rows["store"], rows["marginal"].str.split(), strict=True))
    return verdicts[
        [
            bool(set(row.marginal.split()) - set(of_storms.get(STORE_OF.get(row.component), ())))
            for row in verdicts.itertuples()
        ]
    ]


def _names(verdicts: pd.DataFrame, word: str = "and") -> str:
    return listed((name_of(name, capital=False) for name in verdicts["component"]), word)


def stores(found: Examination) -> Answer:
    if found.stores is None:
        if "saved_verdict" in found.verdicts:
            why = (
                "This run was saved before the store experiments. Whatever it called learned must not be cited, and is "
                "shown here as what its probes found. Run it again."
            )
        else:
            why = "That takes a calibration, which gives the weather for an added storm. So nothing here is called learned."
        return Answer(STORES, "That was not tested.", why)
    rows = found.stores.table[found.stores.table["model"] == NETWORK]
    tested, word = rows.dropna(subset="present"), store_section.word_of(found)
    present, failed = (tested[tested["present"] == passes] for passes in (True, False))
    sentences = []
    if word == BUILT_IN:
        short = "Its stores are built in, which is no evidence about the river."
        sentences += _effects(tested, found.stores)
    elif tested.empty:
        short = "That could not be tested."
    else:
        short = f"It has {LEARNED} {_stores(present, 'and')}." if len(present) else "None was shown."
        sentences += _effects(present, found.stores)
        if len(present):
            sentences.append("That is how it behaves; the river may differ.")
    if len(failed):
        sentences.append(f"It does not pass the test of an added storm for {_stores(failed, 'or')}.")
    if tested.empty and rows["reason"].nunique() == 1:
        sentences.append(f"{capitalised(rows['reason'].iloc[0])}.")
    else:
        sentences += store_section.untested(rows, "It")
    if found.description and len(tested):
        sentences += found.description.cautions
    return Answer(STORES, short, " ".join(sentences))


def _stores(rows: pd.DataFrame, word: str) -> str:
    names, remarks = list(map(store_name, rows["store"])), list(map(_how_narrowly, rows.itertuples()))
    if len(names) > 1 and len(set(remarks)) == 1:
        return listed(names, word) + remarks[0].replace("(", "(each ")
    return listed(map("".join, zip(names, remarks, strict=True)), word)


def _how_narrowly(row: Any) -> str:
    if row.marginal == "seeds":
        return f" (a close call: {row.seeds_present} of {row.seeds} seeds pass)"
    return " (a close call)" if row.marginal else ""


def _effects(rows: pd.DataFrame, experiments: Stores) -> list[str]:
    """A sentence on what an added storm does in these stores, if there are any."""
    size = experiments.storm_mm
    effects = [_EFFECTS[row.store].format(millimetres(row.effect, size)) for row in rows.itertuples()]
    return [f"Of an added storm of {size:.0f} mm, {listed(effects)}."] if effects else []


def laws(found: Examination) -> Answer:
    if found.laws is None:
        return Answer(LAWS, "That was not checked.")
    table = found.laws.table
    own = table[table["model"] == NETWORK]
    if own["holds"].isna().all():
        return Answer(LAWS, "That could not be tested.", f"{capitalised(own['reason'].iloc[0])}.")
    sentences = law_section.sizes(own) + law_section.cautions(found.laws)
    for model, rows in table[table["model"] != NETWORK].dropna(subset="holds").groupby("model", sort=False):
        broken = rows["law"][~rows["holds"].astype(bool)]
        names = law_section.the_laws_of(broken.tolist()) if len(broken) else "none"
        sentences.append(f"{law_section.titles(found.laws)[model]} breaks {names}.")
    return Answer(LAWS, f"It breaks {law_section.count(own)}.", " ".join(sentences))
