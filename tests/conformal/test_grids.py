from functools import partial

import numpy as np
import pytest

from coin.conformal import aps, grids, mean_size, raps, saps
from coin.conformal.sets import at, label_positions, sorted_probabilities, threshold

rng = np.random.default_rng(0)
LOGITS = rng.normal(0, 2, (300, 20))
LABELS = (LOGITS + rng.gumbel(size=LOGITS.shape)).argmax(axis=1)
U = rng.random((300, 1))


def size(score):
    scores = score(sorted_probabilities(LOGITS), U)
    return mean_size(scores <= threshold(at(scores, label_positions(LOGITS, LABELS)), 0.1))


def test_the_simplex_has_all_66_points():
    assert np.unique(grids.SIMPLEX, axis=0).shape == (66, 3)
    assert grids.SIMPLEX.min() == 0
    np.testing.assert_allclose(grids.SIMPLEX.sum(axis=1), 1)


@pytest.mark.parametrize("score", [raps, saps])
def test_the_chosen_penalty_has_the_smallest_sets(score):
    sizes = [size(partial(score, penalty=step / 100)) for step in range(1, 21)]
    assert size(grids.tune_penalty(score, LOGITS, LABELS, U, 0.1)) == min(sizes) < max(sizes)


def test_the_chosen_weights_have_the_smallest_sets():
    def mix(weights, p, u):
        return sum(w * score(p, u) for w, score in zip(weights, (aps, raps, saps), strict=True))

    sizes = [size(partial(mix, weights)) for weights in grids.SIMPLEX]
    assert size(grids.tune_weights(LOGITS, LABELS, U, 0.1)) == min(sizes) < max(sizes)
