"""The paper's Table 1 as CSV and LaTeX, and the short table that ends a run."""

from pathlib import Path

import numpy as np
import pandas as pd

from coin.report import paper
from coin.report.names import describe, ratio, short_names, spell, varying
from coin.report.outcomes import FACTORS, Outcome, find_outcomes, sweeps
from coin.report.results import PANEL, Results

TERMINAL_ROWS = 11
LABELS = ["model", "dataset", "method", "ratio"]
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
            model, dataset = each.panel
            labels = model, spell("dataset", dataset), spell("method", method)
            fdr = each.trusted(method)["fdr"].reindex(list(alphas))
            rows.append(fdr.rename((*labels, ratio(each.setting.split))))
    if not rows:
        return pd.DataFrame()
    return pd.DataFrame(rows).sort_index(axis=1).rename_axis(index=LABELS, columns=None)


def save_table_1(table: pd.DataFrame, stem: Path) -> list[Path]:
    csv, tex = stem.with_suffix(".csv"), stem.with_suffix(".tex")
    stem.parent.mkdir(parents=True, exist_ok=True)
    # A spreadsheet would run a name that starts like a formula.
    inert = table.rename(index=lambda name: f"'{name}" if name.startswith(tuple("=+-@")) else name)
    inert.to_csv(csv, float_format="%.4f")
    tex.write_text(_latex(table), encoding="utf-8")
    return [csv, tex]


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


def summary_text(results: Results) -> str:
    """At most 15 lines: one setting at each α, or several settings at their middle α."""
    outcomes = find_outcomes(results)
    if not outcomes:
        return f"{len(results.responses):,} questions; the run stopped before calibration."
    models = short_names(each.setting.model for each in outcomes)
    methods = list(dict.fromkeys(method for each in outcomes for method in each.methods))
    settings = [each.setting for each in outcomes]
    fields = varying(settings, [*PANEL, *FACTORS])
    fields = [name for name in fields if name in PANEL or _varies_in_a_panel(outcomes, name)]

    def name(outcome: Outcome, shown: list[str]) -> str:
        words = [
            models[outcome.setting.model]
            if field == "model"
            else describe(outcome.setting, [field])
            for field in shown
        ]
        return "".join(char if char.isprintable() else " " for char in ", ".join(words))

    first = outcomes[0]
    title = name(first, [each for each in [*PANEL, "uncertainty"] if each not in fields])
    if len(outcomes) == 1:
        accuracy = first.responses["correct"].mean()
        title += f": {first.setting.questions:,} questions, {accuracy:.1%} right"
        alphas = _alphas(first)
        step = -(-len(alphas) // (TERMINAL_ROWS + 1))
        rows = [[f"{alpha:g}", *_cells(first, methods, alpha)] for alpha in alphas[::step]]
        header = ["α"]
    else:
        title = f"{title}: {len(outcomes)} settings, each at its middle α".removeprefix(": ")
        rows = []
        for each in outcomes[:TERMINAL_ROWS]:
            alpha = _alphas(each)[len(_alphas(each)) // 2]
            rows.append([name(each, fields), f"{alpha:g}", *_cells(each, methods, alpha)])
        header = ["", "α"]
    lines = [title, *_aligned([[*header, *(spell("method", each) for each in methods)], *rows])]
    if len(outcomes) > TERMINAL_ROWS:
        lines.append(f"… and {len(outcomes) - TERMINAL_ROWS} more in the report")
    return "\n".join([*lines, "Mean test FDR / power. A dash: most trials accept nothing."])


def _varies_in_a_panel(outcomes: list[Outcome], factor: str) -> bool:
    levels = {(each.panel, getattr(each.setting, factor)) for each in outcomes}
    return len(levels) > len({each.panel for each in outcomes})


def _alphas(outcome: Outcome) -> list[float]:
    return sorted(set(outcome.summary["alpha"].round(6)))


def _cells(outcome: Outcome, methods: list[str], alpha: float) -> list[str]:
    points = outcome.summary[outcome.summary["alpha"].round(6) == alpha]
    cells = {
        point.method: f"{point.fdr:.3f} / {point.power:.2f}" if point.reliable else "–"
        for point in points.itertuples()
    }
    return [cells.get(method, "") for method in methods]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
