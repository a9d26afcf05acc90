"""Everything that a report leaves on disk."""

from pathlib import Path

from coin.progress import progress
from coin.report import names
from coin.report.answers import find_mistakes, find_pools
from coin.report.claims import check_findings, check_numbers
from coin.report.figures import COMPARISONS, draw_figures
from coin.report.outcomes import FACTORS, find_outcomes
from coin.report.page import write_page
from coin.report.results import Results
from coin.report.style import save_figure
from coin.report.tables import save_table_1, table_1


def write_report(results: Results, output: str | Path) -> list[Path]:
    """Write the figures, Table 1 where splits vary, and report.html, whose path comes last.

    `results` comes from `load_runs` or `Results.of_run`.
    """
    output, outcomes = Path(output).expanduser(), find_outcomes(results)
    table, earlier = table_1(outcomes), report_files(output)
    drawn = progress("figures", None, draw_figures(outcomes))
    figures = {stem: save_figure(figure, output / "figures" / stem) for stem, figure in drawn}
    tables = save_table_1(table, output / "table1") if len(table) else []
    page = write_page(
        "report.html",
        output / "report.html",
        outcomes=outcomes,
        runs=results.responses["run"].unique().tolist(),
        questions=len(results.responses),
        findings=check_findings(outcomes),
        numbers=check_numbers(outcomes),
        pngs={stem: png for stem, (png, _) in figures.items()},
        comparisons=COMPARISONS.values(),
        table=table,
        pools=find_pools(outcomes),
        mistakes=find_mistakes(outcomes),
        names=names,
        factors=[factor for factor in FACTORS if factor != "variant"],
    )
    paths = [*(path for pair in figures.values() for path in pair), *tables, page]
    for stale in set(earlier) - set(paths):
        stale.unlink(missing_ok=True)
    return paths


def report_files(output: Path) -> list[Path]:
    """What an earlier report may have left here."""
    page, figures = output / "report.html", output / "figures"
    stems = ["fdr", "power"]
    if page.is_file():  # or else files with such common names are somebody else's
        stems += [stem for stem, _ in COMPARISONS.values()]
    paths = [page, *(figures / f"{stem}.{kind}" for stem in stems for kind in ("png", "pdf"))]
    has_table = page.is_file() and (figures / "splits.png").exists()
    return paths + ([output / "table1.csv", output / "table1.tex"] if has_table else [])
