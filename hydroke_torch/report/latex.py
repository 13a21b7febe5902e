"""Text, tables and a whole document as LaTeX, in which a user's text stays text."""

import re
from collections.abc import Mapping

import pandas as pd

_SIGNS = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_SIGNS |= {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_SIGNS |= {"²": r"\textsuperscript{2}", "³": r"\textsuperscript{3}", "°": r"\textdegree{}"}
_SIGNS |= {"–": "--", "†": r"\dag{}", "≤": r"\ensuremath{\leq}", "√": r"\ensuremath{\surd}", "−": "--"}
_SIGNS |= {sign: "\\" + sign for sign in "&%$#_{}"}
_PREAMBLE = r"""% Compile with pdflatex. Names that are not in Latin letters need lualatex, fontspec and a suitable font.
\documentclass[a4paper]{article}
\usepackage[T1]{fontenc}
\usepackage[hmargin=10mm, vmargin=20mm]{geometry}
\usepackage{booktabs, graphicx}
\newcommand{\fitted}[1]{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}
\begin{document}
"""


def text(words: object) -> str:
    return re.sub(
        "|".join(map(re.escape, _SIGNS)), lambda sign: _SIGNS[sign[0]], " ".join(str(words).split())
    )


def tabular(table: pd.DataFrame) -> str:
    """A column of figures alone is set to the right."""
    alignment = "".join(
        "r" if cells.astype(str).str.fullmatch(r"[-+–\d.,%]*").all() else "l" for _, cells in table.items()
    )
    escaped = table.map(text).rename(columns=text)
    return "% Needs \\usepackage{booktabs}.\n" + escaped.to_latex(
        index=False, column_format=alignment, escape=False, longtable=False
    )


def document(
    methods: str, tables: Mapping[str, tuple[int, str]], figures: Mapping[str, tuple[int, str]]
) -> str:
    """`tables` and `figures` give each file's number and caption, by its path without the ending."""
    parts = [_PREAMBLE, f"\\section*{{Methods}}\n{text(methods)}\n"]
    for path, (number, caption) in tables.items():
        parts.append(
            _float(
                "table", number, f"\\caption{{{text(caption)}}}\n\\medskip\n\\fitted{{\\input{{{path}.tex}}}}"
            )
        )
    for path, (number, caption) in figures.items():
        parts.append(
            _float("figure", number, f"\\includegraphics{{{path}.pdf}}\n\\caption{{{text(caption)}}}")
        )
    return "\n".join([*parts, "\\end{document}\n"])


def _float(kind: str, number: int, content: str) -> str:
    return f"\\setcounter{{{kind}}}{{{number - 1}}}\n\\begin{{{kind}}}[htbp]\n\\centering\n{content}\n\\end{{{kind}}}\n"
