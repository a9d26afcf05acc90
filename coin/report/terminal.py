"""The short table that ends a run."""

from coin.report.names import describe, short_names, spell, varying
from coin.report.outcomes import FACTORS, Outcome, by_panel, find_outcomes
from coin.report.results import PANEL, Results

ROWS = 11
KEY = "Mean test FDR / power. A dash: most trials accept nothing."


def summary_text(results: Results) -> str:
    """At most 15 lines: one setting at each α, or several settings at one α each."""
    outcomes = find_outcomes(results)
    if not outcomes:
        return f"{len(results.responses):,} questions; the run stopped before calibration."
    methods = list(dict.fromkeys(method for each in outcomes for method in each.methods))
    header = ["α", *(spell("method", method) for method in methods)]
    if len(outcomes) == 1:
        return "\n".join([*_one_setting(outcomes[0], header, methods), KEY])
    return "\n".join([*_many_settings(outcomes, header, methods), KEY])


def _one_setting(outcome: Outcome, header: list[str], methods: list[str]) -> list[str]:
    name = describe(outcome.setting, [*PANEL, "uncertainty", "questions"])
    alphas = sorted(set(outcome.summary["alpha"]))
    step = -(-len(alphas) // (ROWS + 1))
    rows = [_row(outcome, methods, alpha) for alpha in alphas[::step]]
    title = f"{_printable(name)}: {outcome.responses['correct'].mean():.1%} right"
    return [title, *_aligned([header, *rows])]


def _many_settings(outcomes: list[Outcome], header: list[str], methods: list[str]) -> list[str]:
    models = short_names(each.setting.model for each in outcomes)
    mixed = [varying([each.setting for each in panel], FACTORS) for panel in by_panel(outcomes)]
    fields = ["dataset", *(factor for factor in FACTORS if any(factor in each for each in mixed))]
    rows = []
    for each in outcomes[:ROWS]:
        reliable = each.summary.groupby("alpha")["reliable"].sum()
        alphas = reliable.index[reliable == reliable.max()]
        name = f"{models[each.setting.model]}, {describe(each.setting, fields)}"
        rows.append([_printable(name), *_row(each, methods, alphas[len(alphas) // 2])])
    lines = [f"{len(outcomes)} settings, each at a middle α", *_aligned([["", *header], *rows])]
    if len(outcomes) > ROWS:
        lines.append(f"… and {len(outcomes) - ROWS} more in the report")
    return lines


def _row(outcome: Outcome, methods: list[str], alpha: float) -> list[str]:
    cells = {
        point.method: f"{point.fdr:.3f} / {point.power:.2f}" if point.reliable else "–"
        for point in outcome.summary[outcome.summary["alpha"] == alpha].itertuples()
    }
    return [f"{alpha:g}", *(cells.get(method, "") for method in methods)]


def _printable(name: str) -> str:
    return "".join(char if char.isprintable() else " " for char in name)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
