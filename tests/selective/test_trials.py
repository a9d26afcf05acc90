import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import false_discovery_control

from coin.errors import CoinError
from coin.selective import METHODS, certify, run_trials, summarize, time_methods, trials
from coin.selective.logistic import fit_weights

rng = np.random.default_rng(0)
SCORES = rng.random(1200).round(2)
CORRECT = rng.random(1200) > 0.6 * SCORES


def test_outcomes_match_a_trial_done_by_hand():
    table = run_trials(SCORES, CORRECT, [0.01, 0.2], ["certified", "ca"], 4, split=0.3, seed=7)
    assert " ".join(table) == "method alpha split trial threshold accepted fdr power"
    assert len(table) == 16
    shuffler = np.random.default_rng(7)
    splits = [shuffler.permutation(1200) < 360 for _ in range(4)]
    for row in table.itertuples():
        known = splits[row.trial]
        test, right = SCORES[~known], CORRECT[~known]
        if row.method == "ca":
            p = (1 + (SCORES[known & ~CORRECT] <= test[:, None]).sum(axis=1)) / 361
            accepted = false_discovery_control(p) <= row.alpha
        else:
            accepted = certify(SCORES[known], CORRECT[known], row.alpha).accepts(test)
        assert (accepted == (test <= row.threshold)).all()
        assert row.accepted == accepted.sum()
        assert row.power == pytest.approx(accepted[right].mean())
        fdr = 1 - right[accepted].mean() if accepted.any() else np.nan
        assert row.fdr == pytest.approx(fdr, nan_ok=True)


def test_results_do_not_depend_on_batches_or_on_what_else_is_run(monkeypatch):
    whole = run_trials(SCORES, CORRECT, [0.1, 0.2], METHODS, trials=7)
    monkeypatch.setattr(trials, "CELLS_PER_BATCH", 2500)
    for method in METHODS:
        expected = whole[(whole.method == method) & (whole.alpha == 0.2)].reset_index(drop=True)
        assert_frame_equal(run_trials(SCORES, CORRECT, [0.2], [method], trials=7), expected)


def test_trained_alignment_learns_from_its_features_and_bounds_the_mean_fdr():
    noise = np.random.default_rng(1).normal(size=(1200, 30))
    features = np.c_[-1000 * SCORES, noise, np.ones(1200)]
    table = run_trials(noise[:, 0], CORRECT, [0.2], ["ca", "ca_trained"], features=features)
    power = summarize(table).set_index("method").power
    assert power["ca"] < 0.1 < 0.4 < power["ca_trained"]
    assert table[table.method == "ca_trained"].fdr.fillna(0).mean() < 0.21


def test_the_predictor_recovers_known_weights():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40_000, 2)) * [1, 100]
    correct = rng.logistic(size=len(x)) > x @ [1.5, -0.01] - 1
    assert fit_weights(x, correct) == pytest.approx([1.5, -0.01], rel=0.05)


@pytest.mark.parametrize("right", [True, False])
def test_constant_scores_and_labels_give_a_result(right):
    table = run_trials(np.zeros(400), np.full(400, right), [0.2], METHODS, trials=2)
    assert (table.power == right).all()
    assert (table.accepted == 200 * right).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alphas": []}, "alphas"),
        ({"alphas": [10]}, "alpha is 10"),
        ({"methods": ["coin"]}, "choose from"),
        ({"trials": 0}, "trials"),
        ({"seed": -1}, "seed"),
        ({"split": 1}, "split"),
        ({"split": 1e-5}, "too few"),
        ({"features": np.zeros((3, 2))}, "features"),
    ],
)
def test_bad_settings_are_named(change, message):
    with pytest.raises(CoinError, match=message):
        run_trials(SCORES, CORRECT, **{"alphas": [0.1]} | change)


def test_every_method_is_timed():
    seconds = time_methods(pd.Series(SCORES), CORRECT, 0.2).set_index("method")
    assert set(seconds.index) == {"coin_cp", "coin_hfd", "certified", "ca"}
    assert list(seconds) == ["calibration", "selection"]
    assert seconds.notna().all(axis=None)
