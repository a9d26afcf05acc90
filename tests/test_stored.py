"""Files that format 1 wrote. Never regenerate them: every later version must open these."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import coin as package

STORED = Path(__file__).parent / "stored"


@pytest.fixture(autouse=True)
def copy(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


def test_the_cache_serves_a_run_with_no_model(coin, loads):
    coin("run", *Path("overrides.txt").read_text().splitlines(), "output=again", "until=judge")
    found, expected = (pd.read_parquet(f"{run}/responses.parquet") for run in ("again", "run"))
    pd.testing.assert_frame_equal(found[expected.columns], expected)
    assert loads == []


def test_the_results_open_whole(coin):
    coin("report", "input=run", "output=report")
    assert b"/FontFile2" in Path("report/figures/fdr.pdf").read_bytes()  # TrueType, for venues
    results = package.load_runs("run")
    assert (len(results.responses), len(results.trials)) == (4, 24)


def test_the_certificate_answers_as_it_did(coin, loads):
    files = ["certificate=certificate.json", "input=questions.csv", "output=answers.parquet"]
    coin("answer", *files, "cache=cache")
    answers, run = pd.read_parquet("answers.parquet"), pd.read_parquet("run/responses.parquet")
    certificate = package.Certificate.load("certificate.json")
    assert answers["uncertainty"].tolist() == run["pe"].tolist()
    assert answers["accepted"].sum() == certificate.accepted > 0
    assert loads == []
