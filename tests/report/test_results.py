import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from coin.errors import CoinError
from coin.report import load_runs
from coin.report.outcomes import find_outcomes, main_outcomes, sweeps


def test_runs_are_found_at_any_depth_and_labelled(tmp_path, save_run):
    save_run("a", experiment="fig3")
    save_run("März [1]/deep/0", model="other", judge="llm", samples=None)
    results = load_runs(str(tmp_path))
    labels = results.trials.drop_duplicates("run").set_index("run")
    assert labels.loc["a", ["experiment", "judge", "samples"]].tolist() == ["fig3", "match", 10]
    assert pd.isna(labels.loc["März [1]/deep/0", "samples"])
    assert len(results.responses) == 1200
    assert list(results.responses["samples"][0]) == ["right", "wrong"]
    assert len(find_outcomes(results)) == 2


def test_a_repeated_run_counts_once(tmp_path, save_run):
    alone = load_runs(save_run("fig3", experiment="fig3", samples=None))
    save_run("fig4", experiment="fig4", samples=None)
    both = load_runs(tmp_path)
    assert (len(both.trials), len(both.responses)) == (len(alone.trials), len(alone.responses))


grids = st.lists(st.sampled_from([0.1, 0.2, 0.3]), min_size=1, unique=True)


@settings(
    derandomize=True,
    max_examples=6,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(grids, min_size=2, max_size=3))
def test_overlapping_grids_join_into_one_curve(tmp_path, save_run, runs):
    sweep = str(len(list(tmp_path.iterdir())))
    for index, alphas in enumerate(runs):
        save_run(f"{sweep}/{index}", alphas=alphas, methods=["ca"])
    (outcome,) = find_outcomes(load_runs(tmp_path / sweep))
    assert outcome.trials["alpha"].value_counts().to_dict() == {a: 10 for r in runs for a in r}


@pytest.mark.parametrize(
    ("change", "factor"),
    [
        ({"judge": "llm"}, "judge"),
        ({"samples": 5}, "samples"),
        ({"scores": ["se"]}, "uncertainty"),
        ({"splits": [0.3]}, "split"),
        ({"delta": 0.1}, "delta"),
        ({"questions": 500}, "questions"),
        ({"seed": 1}, "variant"),
    ],
)
def test_runs_that_differ_stay_apart(tmp_path, save_run, change, factor):
    save_run("a")
    save_run("b", **change)
    outcomes = find_outcomes(load_runs(tmp_path))
    assert [len(outcome.trials) for outcome in outcomes] == [120, 120]
    assert sweeps(outcomes, factor) == [outcomes]


def test_a_run_without_samples_is_no_part_of_a_sweep_over_them(tmp_path, save_run):
    save_run("a", samples=20, methods=["coin_cp"])
    save_run("b", samples=None)
    outcomes = find_outcomes(load_runs(tmp_path))
    assert not sweeps(outcomes, "samples")
    assert main_outcomes(outcomes)[0].run == "b"  # It has every method.


def test_the_papers_setting_stands_for_its_panel(tmp_path, save_run):
    save_run("a", dataset="trivia_qa", scores=["se"], judge="llm")
    save_run("b", dataset="trivia_qa", scores=["ecc", "se"], splits=[0.1, 0.5], judge="similarity")
    (main,) = main_outcomes(find_outcomes(load_runs(tmp_path)))
    assert (main.run, main.setting.uncertainty, main.setting.split) == ("b", "se", 0.5)


def test_a_run_that_stopped_early_has_no_trials(tmp_path, save_run):
    (save_run("early") / "trials.parquet").unlink()
    assert load_runs(tmp_path).trials.empty
    save_run("whole")
    results = load_runs(tmp_path)
    assert set(results.responses["run"]) == {"early", "whole"}
    assert set(results.trials["run"]) == {"whole"}


def test_no_runs(tmp_path):
    with pytest.raises(CoinError, match="No runs under"):
        load_runs(tmp_path / "absent")


@pytest.mark.parametrize("name", ["responses.parquet", "trials.parquet"])
def test_a_damaged_file_is_named(save_run, name):
    path = save_run("a") / name
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(CoinError, match=f"{name} is damaged"):
        load_runs(path.parent)


def test_a_newer_format_is_refused(save_run):
    with pytest.raises(CoinError, match=r"format 2.*Upgrade"):
        load_runs(save_run("a", format=2))


def test_a_foreign_table_is_refused(tmp_path):
    pd.DataFrame({"text": ["hello"]}).to_parquet(tmp_path / "responses.parquet")
    with pytest.raises(CoinError, match="not written by `coin run`"):
        load_runs(tmp_path)


@pytest.mark.parametrize("change", [{"scores": ["se"]}, {"model": "other"}])
def test_trials_left_by_another_run_are_refused(save_run, tables, change):
    folder = save_run("a")
    tables(**change)[0].to_parquet(folder / "responses.parquet")
    with pytest.raises(CoinError, match="not of its responses"):
        load_runs(folder)
