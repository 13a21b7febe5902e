"""The few sentences that open a report and answer its title."""

from typing import Any

import pandas as pd

from hydroke_torch.experiments.scenario import NETWORK
from hydroke_torch.report import store_section
from hydroke_torch.report.style import listed, name_of
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.stores import Stores
from hydroke_torch.stores.wording import STORE_TITLES, behaviour, beside, caveat, far_from
from hydroke_torch.verdict.evidence import STORE_OF
from hydroke_torch.verdict.rules import BUILT_IN, ENCODED, LEARNED, UNDETERMINED


def store_title(component: str) -> str:
    return STORE_TITLES[STORE_OF[component]]


def store_name(component: str) -> str:
    return f"the {store_title(component).lower()}"


def tested_stores(found: Examination) -> pd.DataFrame:
    return found.verdicts[found.verdicts["effect"].notna()]


def title_of(component: str, found: Examination) -> str:
    """A model's component with the store that it stands for, where its name does not say so."""
    stands_for_slow = STORE_OF.get(component) == "slow" and found.stores is not None
    return f"{name_of(component)} (slow store)" if stands_for_slow else name_of(component)


def yardstick_title(stores: Stores) -> str:
    return stores.models["title"].iloc[1]


def opening(found: Examination) -> list[str]:
    """The answer, one finding to an item."""
    verdicts = found.verdicts
    if found.stores:
        sentences = _stores(found, found.stores)
    elif "saved_verdict" in verdicts:
        sentences = [
            "This run was saved before the store experiments. Whatever it called learned must not be cited, and is "
            "shown here as what its probes found. Run it again."
        ]
    else:
        sentences = ["What the network does with a storm was not tested, so nothing here is called learned."]
    if found.description and len(tested_stores(found)):
        sentences = [*found.description.cautions, *sentences]
    if len(encoded := verdicts[verdicts["verdict"] == ENCODED]):
        sentences.append(
            f"Training made {_names(encoded)} easier to read from the neurons, which does not show that the network uses "
            f"{'it' if len(encoded) == 1 else 'them'}."
        )
    for obstacle, rows in verdicts[verdicts["verdict"] == UNDETERMINED].groupby("obstacle", sort=False):
        about = "" if len(rows) == len(verdicts) else f" for {_names(rows)}"
        sentences.append(f"The neurons get no verdict{about}: {obstacle}.")
    if len(marginal := verdicts[(verdicts["marginal"] != "") & (verdicts["verdict"] != LEARNED)]):
        sentences.append(f"For {_names(marginal)}, the verdict is marginal.")
    return sentences + ownership(found)


def _names(verdicts: pd.DataFrame) -> str:
    return listed(name_of(name, capital=False) for name in verdicts["component"])


def _stores(found: Examination, stores: Stores) -> list[str]:
    rows = stores.table[stores.table["model"] == NETWORK]
    verdicts = {STORE_OF[row.component]: row for row in tested_stores(found).itertuples()}
    tested = rows.dropna(subset="present").itertuples()
    sentences = [_measured(row, verdicts[row.store], stores) for row in tested]
    if found.verdicts["verdict"].eq(BUILT_IN).any():
        sentences.insert(
            0, "This network has stores because it was given them, which is no evidence about the river."
        )
    return sentences + store_section.untested(rows, "The network")


def _measured(row: Any, verdict: Any, stores: Stores) -> str:
    yardstick = yardstick_title(stores)
    in_yardstick = beside(yardstick, verdict.yardstick_effect, stores.storm_mm)
    if verdict.verdict == BUILT_IN:
        return f"{STORE_TITLES[row.store]}: {BUILT_IN}. {behaviour(row, stores.storm_mm)}{in_yardstick}."
    sentences = [store_section.finding(row, stores.storm_mm, LEARNED, in_yardstick)]
    if row.present:
        sentences.append(far_from(verdict.reproduced, yardstick))
        sentences.append("With one network, recurrence was not tested." if row.seeds == 1 else "")
        sentences.append(caveat(row.store, row.effect))
    return " ".join(filter(None, sentences))


def has_no_verdict(found: Examination) -> bool:
    return bool((found.verdicts["verdict"] == UNDETERMINED).all())


def ownership(found: Examination) -> list[str]:
    """Sentences on whether any one neuron can be called a store's own."""
    carriers = found.findings.carriers
    if carriers is None or found.stores is None or not found.verdicts["verdict"].eq(LEARNED).any():
        return []
    owners = carriers[carriers["own"]]
    seeds = int(found.stores.table["seeds"].iloc[0])
    if owners.empty:
        return ["No single neuron was shown to carry a store."]
    sentences = []
    for component, rows in owners.groupby("component", sort=False):
        shown = rows["unit"][rows["seed"] == found.shown]
        who = shown.iloc[0] if len(shown) else "One neuron"
        store = store_name(component)
        if seeds == 1:
            sentences.append(f"{who} can be called {store}'s own neuron.")
        elif 2 * len(rows) > seeds:
            sentences.append(
                f"{who} can be called {store}'s own: {len(rows)} of {seeds} seeds have such a neuron."
            )
        else:
            sentences.append(
                f"Only {len(rows)} of {seeds} seeds give {store} a neuron of its own, so that does not recur."
            )
    if owners["component"].nunique() < carriers["component"].nunique():
        sentences.append("No other store has a neuron of its own.")
    return sentences
