"""`coin report`: figures, tables and one page for every run under a folder."""

from dataclasses import dataclass
from pathlib import Path

import matplotlib

from coin.report import load_runs, summary_text, write_report


@dataclass(frozen=True)
class Config:
    input: Path
    output: Path


def main(config: Config) -> None:
    results = load_runs(config.input)
    # TrueType, which venues ask for. It is too slow to embed in each run's own figures.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        paths = write_report(results, config.output)
    print(summary_text(results), "", *paths, sep="\n")
