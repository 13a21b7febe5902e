"""The few sentences that open a report and answer its title."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from hydroke_torch.analysis.transplant import STORES
from hydroke_torch.analysis.verdict import ENCODED, LEARNED, UNDETERMINED
from hydroke_torch.analysis.wording import STORE_NAMES
from hydroke_torch.report.style import name_of

if TYPE_CHECKING:
    from hydroke_torch.study.examination import Examination


def listed(items: Iterable[str], word: str = "and") -> str:
    *first, last = items
    return f"{', '.join(first)} {word} {last}" if first else last


def store_name(component: str) -> str:
    return STORE_NAMES[STORES[component]]


def _names(verdicts: pd.DataFrame) -> str:
    return listed(name_of(name, capital=False) for name in verdicts["component"])


def tested_stores(found: Examination) -> pd.DataFrame:
    verdicts = found.verdicts
    return verdicts[verdicts["reproduced"].notna() & (verdicts["verdict"] != UNDETERMINED)]


def opening(found: Examination) -> list[str]:
    verdicts, stores = found.verdicts, tested_stores(found)
    learned, missed = (stores[(stores["verdict"] == LEARNED) == wanted] for wanted in (True, False))
    sentences = []
    if len(learned):
        shares = listed(f"{share:.0%}" for share in learned["reproduced"])
        effects = "that store's effect" if len(learned) == 1 else "their effects"
        sentences.append(
            f"The network acts on {listed(map(store_name, learned['component']))}: given another year's past, it "
            f"reproduces {shares} of {effects} on flow."
        )
        if len(matched := learned[learned["linear_filter_passes"]]):
            sentences.append(
                f"For {listed(map(store_name, matched['component']))}, a linear filter of the weather does as well."
            )
    if len(missed):
        who = "It" if len(learned) else "The network"
        sentences.append(
            f"{who} was not shown to act on {listed(map(store_name, missed['component']), 'or')}."
        )
    if stores["given_past_flow"].any():
        sentences.append(
            "Past flow hands it much of the river's memory, so only what it adds to a linear model counts."
        )
    if stores.empty and (verdicts["verdict"] != UNDETERMINED).any():
        sentences.append(
            "Whether the network acts on any store was not tested, so nothing here is called learned."
        )
    if len(encoded := verdicts[verdicts["verdict"] == ENCODED]):
        sentences.append(
            f"Training made {_names(encoded)} easier to read from the neurons, which does not show that the network uses "
            f"{'it' if len(encoded) == 1 else 'them'}."
        )
    for obstacle, rows in verdicts[verdicts["verdict"] == UNDETERMINED].groupby("obstacle", sort=False):
        about = "" if len(rows) == len(verdicts) else f" on {_names(rows)}"
        sentences.append(f"There is no verdict{about}: {obstacle}.")
    if len(marginal := verdicts[verdicts["marginal"] != ""]):
        sentences.append(f"The call is close for {_names(marginal)}.")
    return sentences + ownership(found)


def ownership(found: Examination) -> list[str]:
    """Whether any one neuron can be called a store's own."""
    carriers = found.findings.carriers
    if carriers is None:
        return []
    owners, seeds = carriers[carriers["own"]], carriers["seed"].nunique()
    if owners.empty:
        return [
            f"No single neuron can be called a store's own{f', in any of the {seeds} seeds' * (seeds > 1)}."
        ]
    sentences = []
    for component, rows in owners.groupby("component", sort=False):
        shown = rows["unit"][rows["seed"] == found.shown]
        who = shown.iloc[0] if len(shown) else "One neuron"
        store = store_name(component).replace("a ", "the ", 1)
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
