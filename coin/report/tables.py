"""The paper's Table 1, as CSV and LaTeX."""

from pathlib import Path

import numpy as np
import pandas as pd

from coin.files import write_together
from coin.report import paper
from coin.report.names import describe, ratio, spell
from coin.report.outcomes import Outcome, sweeps
from coin.report.results import PANEL

LABELS = ["model", "dataset", "uncertainty", "method", "ratio"]
LATEX_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\\": r"\textbackslash{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
)


def table_1(outcomes: list[Outcome]) -> pd.DataFrame:
    """Mean test FDR with a row per split and a column per α. Greyed points are left out."""
    rows = []
    for sweep in sweeps(outcomes, "split"):
        method = sweep[0].first_of("coin_cp", "certified")
        # The default split may also have been run on the figures' longer grid.
        grids = [set(each.curve(method).index) for each in sweep]
        alphas = set.intersection(*grids) or set.union(*grids)
        if alphas >= set(paper.TABLE_1_ALPHAS):
            alphas = set(paper.TABLE_1_ALPHAS)
        for each in sorted(sweep, key=lambda each: -each.setting.split):
            labels = [describe(each.setting, [name]) for name in (*PANEL, "uncertainty")]
            fdr = each.trusted(method)["fdr"].reindex(list(alphas))
            rows.append(fdr.rename((*labels, spell("method", method), ratio(each.setting.split))))
    if not rows:
        return pd.DataFrame()
    return pd.DataFrame(rows).sort_index(axis=1).rename_axis(index=LABELS, columns=None)


def save_table_1(table: pd.DataFrame, stem: Path) -> list[Path]:
    csv, tex = stem.with_suffix(".csv"), stem.with_suffix(".tex")
    # A spreadsheet would run a name that starts like a formula.
    inert = table.rename(index=lambda name: f"'{name}" if name.startswith(tuple("=+-@")) else name)
    text = inert.rename(columns=str).to_csv(float_format="%.4f")
    return write_together({csv: text.encode(), tex: _latex(table).encode()})


def _latex(table: pd.DataFrame) -> str:
    lines = [
        "% Mean test FDR by calibration : test ratio and alpha. A dash: most trials accept",
        r"% nothing, or that alpha was not run. Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{l{'r' * table.shape[1]}}}",
        r"\toprule",
        " & ".join([r"Ratio / $\alpha$", *(f"{alpha:g}" for alpha in table)]) + r" \\",
    ]
    for labels, block in table.groupby(LABELS[:-1], sort=False):
        heading = ", ".join(labels).translate(LATEX_ESCAPES)
        lines += [
            r"\midrule",
            rf"\multicolumn{{{table.shape[1] + 1}}}{{l}}{{\emph{{{heading}}}}} \\",
        ]
        for (*_, split), *values in block.itertuples():
            cells = ["--" if np.isnan(value) else f"{value:.4f}" for value in values]
            lines.append(" & ".join([split, *cells]) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
