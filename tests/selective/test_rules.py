import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.special import bdtr, betaincinv
from scipy.stats import false_discovery_control

from coin.selective.bounds import clopper_pearson, hoeffding
from coin.selective.rules import Ranked, alignment_q_values, authors_search, certified, starts


def literal_certified(scores, correct, alpha, delta):
    """The five steps of docs/method.md, one candidate at a time."""

    def tolerates(m):
        return sum(bdtr(np.arange(m + 1), m, alpha) <= delta / 4) - 1

    fewest = math.ceil(math.log(delta) / math.log(1 - alpha))
    top = max(fewest, 0.6 * len(scores))
    bottom = min(2.5 * fewest, top)
    a = [round(bottom * (top / bottom) ** (i / 3)) for i in range(4)]
    for k in range(4):
        while tolerates(a[k]) >= 0 and tolerates(a[k] - 1) == tolerates(a[k]):
            a[k] -= 1
    counted = []
    for start in a:
        last = None
        for t in sorted(set(scores)):
            m, c = np.sum(scores <= t), np.sum(correct[scores <= t])
            if m < start:
                continue
            if bdtr(m - c, m, alpha) > delta / 4 * sum(start <= x <= max(start, c) for x in a):
                break
            last = t, c
        if last and last[1] >= start:
            counted.append(last[0])
    return max(counted, default=np.nan)


def literal_search(scores, correct, alpha, delta, exact):
    grid = np.linspace(scores.min(), scores.max(), len(scores))
    low, high, best = 0, len(grid) - 1, np.nan
    while low <= high:
        middle = (low + high) // 2
        m, w = np.sum(scores <= grid[middle]), np.sum(~correct[scores <= grid[middle]])
        if exact:
            bound = 1 if w == m else betaincinv(w + 1, m - w, 1 - delta)
        else:
            bound = w / m + math.sqrt(math.log(1 / delta) / (2 * m))
        if bound <= alpha:
            best, low = grid[middle], middle + 1
        else:
            high = middle - 1
    return best


@st.composite
def problems(draw):
    """Three calibration sets, with ties or without, whose uneven error rate hovers around α."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n = draw(st.sampled_from([1, 2, 14, 29, 45, 80, 150, 300, 500]))
    alpha, delta = rng.choice([0.1, 0.2, 0.35, 0.6]), rng.choice([0.01, 0.05, 0.3])
    levels = rng.choice([1, 4, 30, 10**9, 10**9])
    scores = np.floor(rng.random((3, n)) * levels) / levels
    rates = alpha * rng.uniform(0, 1.5, 8)
    return scores, rng.random((3, n)) >= rates[(8 * scores).astype(int)], alpha, delta


@settings(derandomize=True, deadline=None, max_examples=150)
@given(problems())
def test_fast_rules_equal_the_literal_ones(problem):
    scores, correct, *levels = problem
    ranked, sets = Ranked.sort(scores, correct), list(zip(scores, correct, strict=True))
    assert_array_equal(certified(ranked, *levels), [literal_certified(*s, *levels) for s in sets])
    for bound in (clopper_pearson, hoeffding):
        expected = [literal_search(*s, *levels, bound is clopper_pearson) for s in sets]
        assert_array_equal(authors_search(ranked, *levels, bound), expected)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(problems())
def test_conformal_alignment_equals_scipys_benjamini_hochberg(problem):
    (known, test, _), (correct, _, _), _, _ = problem
    test = np.sort(test[::2])
    p = [(1 + np.sum(known[~correct] <= score)) / (len(known) + 1) for score in test]
    q = alignment_q_values(Ranked.sort(known, correct), test[None])
    assert q[0] == pytest.approx(false_discovery_control(p))


@pytest.mark.parametrize(
    ("n", "alpha", "expected"),
    [
        (29, 0.1, [29, 29, 29, 29]),
        (200, 0.1, [62, 79, 94, 110]),
        (1000, 0.2, [30, 88, 229, 595]),
        (3000, 0.15, [40, 153, 530, 1800]),
    ],
)
def test_starts(n, alpha, expected):
    assert starts(n, alpha, 0.05).tolist() == expected


def test_known_thresholds():
    i = np.arange(1000.0)
    correct = (7 * i**2 + 3 * i) % 997 >= 0.6 * i
    distinct, tied = Ranked.sort(i, correct), Ranked.sort(i // 100, correct)
    found = [
        [
            certified(distinct, alpha, 0.05)[0],
            authors_search(distinct, alpha, 0.05, clopper_pearson)[0],
            certified(tied, alpha, 0.05)[0],
        ]
        for alpha in (0.05, 0.1, 0.2, 0.3, 0.35)
    ]
    assert_array_equal(
        np.transpose(found),
        [[np.nan, 141, 512, 904, 999], [129, 143, 522, 904, 999], [np.nan, 0, 4, 8, 9]],
    )


# From a uniform u: the score, its error rate, and the score above which the risk exceeds 0.2.
HARD_CASES = {
    "flat": lambda u: (u, 0.201, -1),
    "ripple": lambda u: (u, np.where(u % 0.05 < 0.025, 0.25, 0.15), -1),
    "ties": lambda u: (np.ceil(np.maximum(u - 0.35, 0) / 0.65 * 11), 0.201, -1),
    "plateau": lambda u: (u, np.select([u < 0.04, u < 0.05], [0, 1], 0.201), 0.05),
    "near-tight": lambda u: (1.0 * (u > 0.02), (u > 0.02) * 0.2001 / 0.98, 0),
}


@pytest.mark.parametrize("case", HARD_CASES)
def test_certified_keeps_the_promise_where_the_authors_search_does_not(case):
    rng, draws = np.random.default_rng(0), 2500
    scores, rate, last_safe = HARD_CASES[case](rng.random((draws, 1000)))
    ranked = Ranked.sort(scores, rng.random(scores.shape) >= rate)
    limit = 0.05 + 2 * math.sqrt(0.05 * 0.95 / draws)
    assert 0 < np.mean(certified(ranked, 0.2, 0.05) > last_safe) <= limit
    search = np.mean(authors_search(ranked, 0.2, 0.05, clopper_pearson) > last_safe)
    assert search > limit or case == "near-tight"
