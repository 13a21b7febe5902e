"""One compact table of a result, for CSV and LaTeX."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

from hydroke_torch.report import comparisons, law_tables, simulations, store_tables, tables
from hydroke_torch.stores.wording import STORE_TITLES, millimetres, uncertainty

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "–": "--",
    "†": r"\dag{}",
}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
_LATEX |= {"²": r"\textsuperscript{2}", "³": r"\textsuperscript{3}", "°": r"\textdegree{}"}
_LATEX |= {sign: "\\" + sign for sign in "&%$#_{}"}


def compact_table(run: Any) -> pd.DataFrame:
    if run.kind == "Simulation":
        return simulations.changes(run)
    if run.kind == "Comparison":
        return comparisons.skill(run)
    if run.kind == "Stores":
        return store_tables.in_full(run)
    if run.kind == "Physics":
        return law_tables.grid(run)
    parts = [_skill_rows(run)] if run.kind != "Examination" else []
    if run.kind != "Calibration":
        found = getattr(run, "examination", run)
        parts.append(_verdict_rows(found))
        if found.stores:
            parts.append(_store_rows(found.stores))
        if found.laws:
            parts.append(law_tables.grid(found.laws).set_index("Law"))
    table = pd.concat(parts).fillna("")
    return table[sorted(table, key=lambda name: name != "Network")].rename_axis("Measure").reset_index()


def _skill_rows(run: Any) -> pd.DataFrame:
    period = "test" if run.test else "train"
    titles = {one.model.name: one.model.title for one in run.calibrations} | {"network": "Network"}
    scores = (
        run.metrics[(run.metrics["period"] == period) & run.metrics["model"].isin(titles)].set_index("model")
        if len(run.metrics)
        else None
    )
    if scores is None:
        return pd.DataFrame()
    label = tables.name_of(period)
    interval = " (90% interval)" * bool(scores.filter(["nse_low"]).notna().any(axis=None))
    rows = {
        f"{label} {name.upper()}{interval}": tables.with_interval(scores, name, 2) for name in ("nse", "kge")
    }
    rows[f"{label} volume bias, %"] = tables.signed(scores["bias"], 1)
    return pd.DataFrame(rows).T.rename(columns=titles)


def _verdict_rows(found: Any) -> pd.DataFrame:
    return tables.at_a_glance(found).set_index("Component")["Verdict"].to_frame("Network")


def _store_rows(stores: Any) -> pd.DataFrame:
    size, cells = stores.storm_mm, {}
    for row in stores.table.itertuples():
        cell = (
            f"{millimetres(row.effect, size)} ({uncertainty(row, size)}), {store_tables.status(row)}"
            if row.seeds_tested
            else "not tested"
        )
        cells[f"{STORE_TITLES[row.store]}, mm of a storm of {size:.0f} mm", row.model] = cell
    table = pd.Series(cells).unstack(sort=False)
    return table.rename(columns=store_tables.titles(stores))


def with_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """As text, a cell such as +16.0 would be guarded like a formula."""
    return table.map(
        lambda cell: (
            float(cell.replace(",", "")) if re.fullmatch(r"[+-]\d[\d,]*(\.\d+)?", str(cell)) else cell
        )
    )


def latex_text(text: object) -> str:
    return re.sub("|".join(map(re.escape, _LATEX)), lambda sign: _LATEX[sign[0]], " ".join(str(text).split()))


def as_latex(table: pd.DataFrame) -> str:
    def row(cells: Any) -> str:
        return " & ".join(map(latex_text, cells)) + r" \\"

    lines = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{'l' * table.shape[1]}}}",
        r"\toprule",
        row(table.columns),
        r"\midrule",
    ]
    lines += map(row, table.itertuples(index=False))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
