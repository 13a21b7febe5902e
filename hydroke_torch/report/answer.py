"""The few sentences that open a report and answer its title."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from hydroke_torch.analysis.transplant import STORES
from hydroke_torch.analysis.verdict import ENCODED, LEARNED, UNDETERMINED
from hydroke_torch.analysis.wording import STORE_NAMES, filter_passes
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


def title_of(component: str, found: Examination) -> str:
    """A model's component with the store that it stands for, where its name does not say so."""
    stands_for_slow = STORES.get(component) == "slow" and found.findings.responses is not None
    return name_of(component) + " (slow store)" * stands_for_slow


def opening(found: Examination) -> list[str]:
    """One finding to an item."""
    verdicts, stores = found.verdicts, tested_stores(found)
    sentences = []
    for row in stores[stores["verdict"] == LEARNED].itertuples():
        sentences.append(
            f"The network acts on {store_name(row.component)}, and reproduces {row.reproduced:.0%} of its effect on flow."
            + f" {filter_passes(row.linear_filter, row.reproduced_low)}" * row.linear_filter_passes
            + " With one network, recurrence was not tested." * (row.seeds == 1)
            + " This verdict is marginal." * bool(row.marginal)
        )
    others = stores[stores["verdict"] != LEARNED]
    passes = 2 * others["seeds_transplant"] > others["seeds"]
    for component in others["component"][passes]:
        sentences.append(
            f"The network passes the test for {store_name(component)}, but its neurons were not shown to follow one. "
            "So that does not count as learned."
        )
    if len(missed := others[~passes]):
        sentences.append(
            f"The network was not shown to act on {listed(map(store_name, missed['component']), 'or')}."
        )
    if stores["given_past_flow"].any():
        sentences.append(
            "Its inputs include past flow, which already carries much of the river's memory. "
            "So it gets credit only for what it adds to a linear model."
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
    if len(marginal := verdicts[(verdicts["marginal"] != "") & (verdicts["verdict"] != LEARNED)]):
        sentences.append(f"For {_names(marginal)}, the verdict is marginal.")
    if len(disputed := stores[stores["depends_on_yardstick"]]):
        sentences.append(f"For {_names(disputed)}, another yardstick gives another verdict.")
    return sentences + ownership(found)


def has_no_verdict(found: Examination) -> bool:
    return bool((found.verdicts["verdict"] == UNDETERMINED).all())


def ownership(found: Examination) -> list[str]:
    """Whether any one neuron can be called a store's own."""
    carriers = found.findings.carriers
    if carriers is None:
        return []
    owners, seeds = carriers[carriers["own"]], carriers["seed"].nunique()
    if owners.empty:
        return [
            f"No single neuron was shown to carry a store{f', in any of the {seeds} seeds' * (seeds > 1)}."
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
