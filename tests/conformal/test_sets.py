from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax

from coin.conformal import aps, coverage, mean_size, prediction_sets, raps, saps, thr
from coin.conformal.sets import label_positions, threshold
from coin.errors import CoinError

SCORES = [thr, aps, raps, saps]


def simulate(rng, rows, classes=6):
    logits = rng.normal(0, 2, (rows, classes)).astype(np.float32)
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        (thr, [-0.5, -0.3, -0.2]),
        (aps, [0.125, 0.575, 0.85]),
        (raps, [0.125, 0.585, 0.87]),
        (partial(raps, penalty=0.1, k_reg=2), [0.125, 0.575, 0.95]),
        (saps, [0.125, 0.55, 0.75]),
    ],
)
def test_scores_worked_by_hand(score, expected):
    assert score(np.array([[0.5, 0.3, 0.2]]), np.array([[0.25]]))[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("n", "alpha", "k"),
    [(9, 0.1, 9), (9, 0.7, 3), (99, 0.45, 55), (1000, 0.1, 901), (8, 0.1, np.inf)],
)
def test_the_threshold_is_exactly_the_kth_score(n, alpha, k):
    assert threshold(np.arange(n, 0, -1.0), alpha) == k


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("n", [19, 28])  # Coverage is 0.9 and 27/29: the interval's two ends.
def test_coverage_lies_in_the_interval_of_the_theory(score, n):
    rng, covered = np.random.default_rng(n), []
    for seed in range(500):
        z, y = simulate(rng, n + 60)
        covered.append(coverage(prediction_sets(z[:n], y[:n], z[n:], 0.1, score, seed), y[n:]))
    error = 3 * np.std(covered) / np.sqrt(len(covered))
    assert error < 0.012
    assert 0.9 - error <= np.mean(covered) <= 0.9 + 1 / (n + 1) + error


@pytest.mark.parametrize("alpha", [0.05, 0.1, 0.3])
@pytest.mark.parametrize("name", ["lac", "aps"])
def test_sets_equal_mapies(name, alpha):
    from mapie.classification import SplitConformalClassifier
    from sklearn.base import BaseEstimator, ClassifierMixin

    class Softmax(ClassifierMixin, BaseEstimator):
        def fit(self, z, y):
            self.classes_ = np.arange(z.shape[1])
            return self

        def predict_proba(self, z):
            return softmax(z.astype(float), axis=1)

        def predict(self, z):
            return z.argmax(axis=1)

    def aps_with_mapies_noise(p, u):
        return aps(p, 1 - np.random.RandomState(0).uniform(size=u.shape))

    z, y = simulate(np.random.default_rng(0), 1500)
    mapie = SplitConformalClassifier(Softmax().fit(z, y), 1 - alpha, name, random_state=0)
    _, theirs = mapie.conformalize(z[:500], y[:500]).predict_set(
        z[500:], conformity_score_params={"include_last_label": "randomized"}
    )
    score = thr if name == "lac" else aps_with_mapies_noise
    ours = prediction_sets(z[:500], y[:500], z[500:], alpha, score)
    np.testing.assert_array_equal(ours, theirs[..., 0])


@pytest.mark.parametrize("score", SCORES)
def test_too_few_rows_for_alpha_give_the_full_set(score):
    z, y = simulate(np.random.default_rng(0), 30)
    assert mean_size(prediction_sets(z[:8], y[:8], z[8:], 0.1, score)) == 6


def test_a_very_confident_model_has_no_false_ties():
    z, y = simulate(np.random.default_rng(0), 2000)
    sets = prediction_sets(30 * z[:1000], y[:1000], 30 * z[1000:], alpha=0.02)
    assert mean_size(sets) < 5


@settings(derandomize=True, deadline=None, max_examples=40)
@given(arrays(np.float32, (12, 4), elements=st.integers(-2, 2)), st.sampled_from(SCORES))
def test_with_tied_logits_ranks_agree_and_sets_are_nested(z, score):
    y = np.arange(12) % 4
    order = np.argsort(-z, axis=1, kind="stable")
    np.testing.assert_array_equal(order[np.arange(12), label_positions(z, y)], y)
    strict, loose = (prediction_sets(z, y, z, alpha, score) for alpha in (0.1, 0.5))
    assert (strict >= loose).all()


@pytest.mark.parametrize(
    ("logits", "labels", "message"),
    [
        ([[0, 1], [0, 1, 2]], [0, 1], "row 2: 'logits' has 3 values but row 1 has 2"),
        ([[0, 1], [0, np.nan]], [0, 1], "row 2: .* missing, infinite or huge"),
        ([[-np.inf, 1], [0, 1]], [0, 1], "row 1: .* missing, infinite or huge"),
        ([[1e300, 1], [0, 1]], [0, 1], "row 1: .* missing, infinite or huge"),
        ([[0, 1], None], [0, 1], "row 2: 'logits' is not a list"),
        ([[0, 1], ["a", "b"]], [0, 1], "row 2: 'logits' is not a list"),
        ([], [], "no rows"),
        ([[0, 1], [0, 1]], [0, 2], "row 2: 'label' is \"2\"; .* 0 to 1"),
        ([[0, 1], [0, 1]], [-1, 0], "row 1: 'label'"),
        ([[0, 1], [0, 1]], [0.5, 0], "row 1: 'label'"),
        ([[0, 1], [0, 1]], [0, None], "row 2: 'label'"),
        ([[0, 1], [0, 1]], [0, "cat"], "row 2: 'label' is \"cat\""),
        ([[0, 1], [0, 1]], [0], "2 rows of logits but 1 labels"),
        ([[0, 1, 2]], [0], "3 classes but the new ones 2"),
    ],
)
def test_bad_input_is_named(logits, labels, message):
    with pytest.raises(CoinError, match=message):
        prediction_sets(logits, labels, [[0, 1]])


@pytest.mark.parametrize("alpha", [0, 1, 10, np.nan])
def test_alpha_must_be_a_fraction(alpha):
    with pytest.raises(CoinError, match="alpha"):
        prediction_sets([[0, 1]], [0], [[0, 1]], alpha)
