import numpy as np
import pytest
from scipy.special import bdtr

from coin.selective.bounds import clopper_pearson, fewest_rows, hoeffding, passes, tolerated


@pytest.mark.parametrize(
    ("alpha", "exact", "loose"), [(0.05, 59, 600), (0.1, 29, 150), (0.15, 19, 67), (0.2, 14, 38)]
)
def test_rows_needed_without_any_error(alpha, exact, loose):
    m = np.arange(1, 1000)
    assert m[clopper_pearson(0 * m, m, 0.05) <= alpha][0] == exact == fewest_rows(alpha, 0.05)
    assert m[hoeffding(0 * m, m, 0.05) <= alpha][0] == loose


def test_clopper_pearson_inverts_the_binomial_test():
    wrong, accepted = np.array([0, 3, 40, 7]), np.array([10, 50, 1000, 7])
    bound = clopper_pearson(wrong, accepted, 0.05)
    assert bdtr(wrong, accepted, bound)[:3] == pytest.approx(0.05)
    assert bound[3] == 1


@pytest.mark.parametrize("alpha", [1e-4, 0.05, 0.5, 0.999])
@pytest.mark.parametrize("level", [1e-12, 0.0125, 0.25, 0.99])
def test_tolerated_errors_match_a_full_search(alpha, level):
    expected = [(bdtr(np.arange(m + 1), m, alpha) <= level).sum() - 1 for m in range(150)]
    assert tolerated(np.arange(150), alpha, level).tolist() == expected


@pytest.mark.parametrize("size", [1, 1024, 1025, 30_000])
def test_a_table_that_skips_entries_is_still_exact(size):
    m = np.arange(size)
    wrong = np.clip(tolerated(m, 0.2, 0.05) + np.array([[-3], [0], [1], [4]]), 0, m)
    assert (passes(wrong, 0.2, 0.05) == (bdtr(wrong, m, 0.2) <= 0.05)).all()
