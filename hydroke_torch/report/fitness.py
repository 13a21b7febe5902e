"""The table "Fit for what?", and what must be said beside it."""

import pandas as pd

from hydroke_torch.report.law_section import law_names
from hydroke_torch.report.style import listed
from hydroke_torch.report.tables import signed

MISSED = 10
"""In percent. A flood that is so much too low counts as missed."""
_HEADINGS = {
    "annual_floods": "Annual floods, %",
    "largest_flood": "Largest flood, %",
    "low_flow": "Low flow, %",
}


def table(fitness: pd.DataFrame) -> pd.DataFrame:
    names = fitness["model"] + fitness["given_past_flow"].map({True: ", given past flow", False: ""})
    laws = [
        (law_names(row.broken_laws) or f"none of {row.laws_tested}") if row.laws_tested else "not checked"
        for row in fitness.itertuples()
    ]
    errors = {heading: signed(fitness[name], 0) for name, heading in _HEADINGS.items()}
    return pd.DataFrame(
        {"Model": names, "Broken laws": laws, "Bias, %": signed(fitness["volume"], 1), **errors}
    )


def cautions(fitness: pd.DataFrame) -> list[str]:
    """No model may be taken for fit to estimate a flood, least of all because it keeps the laws."""
    missed = fitness[fitness["largest_flood"] <= -MISSED]
    least, most = (
        f"{-error:.0f}" for error in (missed["largest_flood"].max(), missed["largest_flood"].min())
    )
    by = f"{least}%" if least == most else f"{least} to {most}%"
    sentences = []
    if len(missed) == len(fitness):
        sentences.append(f"Every model here falls short of the largest test flood, by {by}.")
    elif len(missed):
        verb = "falls" if len(missed) == 1 else "fall"
        sentences.append(f"{listed(missed['model'])} {verb} short of the largest test flood, by {by}.")
    sentences.append(
        "Do not take a design flood from any of them: such models mostly underestimate large floods, whether or not they "
        "keep the laws, and one flood that is matched does not show otherwise."
    )
    if fitness["given_past_flow"].any():
        sentences.append(
            "A network that is given past flow is scored one day ahead, so its errors say nothing of a simulation."
        )
    return sentences
