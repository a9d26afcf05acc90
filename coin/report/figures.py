"""The figures of a report: a panel for each model and data set."""

from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib.figure import Figure

from coin.report import paper
from coin.report.names import describe, short_names, spell, varying
from coin.report.outcomes import Outcome, by_panel, sweeps
from coin.report.plots import Curves, choose_styles, draw_curves, legend_entries
from coin.report.style import panel_grid, set_title

MAX_COLUMNS = 5
NAMED_IF_VARYING = ["judge", "samples", "questions"]
UNSAID = {"split": paper.SPLIT, "delta": paper.DELTA}
COMPARISONS = {
    "uncertainty": ("scores", "Uncertainty scores"),
    "judge": ("judges", "Judges"),
    "samples": ("samples", "Number of samples"),
    "split": ("splits", "Calibration : test split"),
    "delta": ("deltas", "Significance level δ"),
    "questions": ("questions", "Number of questions"),
    "variant": ("variants", "Runs that differ otherwise, such as by seed or prompt"),
}


@dataclass(frozen=True)
class Panel:
    model: str
    dataset: str
    note: str
    curves: Curves


def draw_figures(outcomes: list[Outcome]) -> Iterator[tuple[str, Figure]]:
    """Each figure under its file's stem: `fdr`, `power`, then one per factor that varies."""
    if not outcomes:
        return
    panels = [_method_panel(rivals) for rivals in by_panel(outcomes)]
    yield "fdr", _draw(panels, ["fdr"])
    yield "power", _draw(panels, ["zeroed_power", "power"])
    for factor, (stem, _) in COMPARISONS.items():
        if panels := [_sweep_panel(sweep, factor) for sweep in sweeps(outcomes, factor)]:
            yield stem, _draw(panels, ["fdr", "power"])


def _method_panel(rivals: list[Outcome]) -> Panel:
    """The main setting's methods, with a note that tells it from the panel's other settings."""
    main = rivals[0]
    fields = ["uncertainty", *varying([each.setting for each in rivals], NAMED_IF_VARYING)]
    fields += [name for name, usual in UNSAID.items() if getattr(main.setting, name) != usual]
    curves = {spell("method", method): main.curve(method) for method in main.methods}
    return Panel(*main.panel, describe(main.setting, fields), curves)


def _sweep_panel(sweep: list[Outcome], factor: str) -> Panel:
    method = sweep[0].first_of("coin_cp", "certified")
    note = spell("method", method)
    if factor != "uncertainty":
        note += ", " + describe(sweep[0].setting, ["uncertainty"])
    curves = {describe(each.setting, [factor]): each.curve(method) for each in sweep}
    return Panel(*sweep[0].panel, note, {k: curve for k, curve in curves.items() if len(curve)})


def _draw(panels: list[Panel], measures: list[str]) -> Figure:
    """A block of panels per measure: side by side where they fit, else one below the other."""
    cells = _cells(panels)
    rows, columns = (max(index) + 1 for index in zip(*cells, strict=True))
    down, right = (0, columns) if columns * len(measures) <= MAX_COLUMNS else (rows, 0)
    styles = choose_styles([label for panel in panels for label in panel.curves])
    curves = [curve for panel in panels for curve in panel.curves.values()]
    figure, axes = panel_grid(
        [(r + block * down, c + block * right) for block in range(len(measures)) for r, c in cells],
        legend_entries(styles, curves, diagonal="fdr" in measures),
    )
    models = short_names(panel.model for panel in panels)
    contents = [(measure, panel) for measure in measures for panel in panels]
    for ax, (measure, panel) in zip(axes, contents, strict=True):
        draw_curves(ax, panel.curves, styles, measure)
        set_title(ax, models[panel.model], f"{spell('dataset', panel.dataset)} · {panel.note}")
    return figure


def _cells(panels: list[Panel]) -> list[tuple[int, int]]:
    """As in the paper, a row of models for each data set; long rows wrap."""
    datasets = list(dict.fromkeys(panel.dataset for panel in panels))
    if len(datasets) == len(panels):  # Rows of one panel would waste the page.
        return [divmod(index, MAX_COLUMNS) for index in range(len(panels))]
    cells: list[tuple[int, int]] = []
    for dataset in datasets:
        start = MAX_COLUMNS * (cells[-1][0] + 1) if cells else 0
        count = sum(panel.dataset == dataset for panel in panels)
        cells += [divmod(start + index, MAX_COLUMNS) for index in range(count)]
    return cells
