"""Tuning over a finite grid: keep the score whose sets are smallest on the tuning rows."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from coin.conformal.inputs import Floats, Labels
from coin.conformal.sets import (
    Score,
    aps,
    at,
    label_positions,
    mean_size,
    raps,
    saps,
    sorted_probabilities,
    threshold,
)

PENALTIES = np.arange(1, 21) / 100
# Counted in whole tenths: testing whether floats sum to 1 loses six of the 66 points.
SIMPLEX = np.array([(i, j, 10 - i - j) for i in range(11) for j in range(11 - i)]) / 10


def tune_penalty(
    score: Callable[..., Floats], logits: Floats, labels: Labels, u: Floats, alpha: float
) -> Score:
    """RAPS or SAPS with the best λ of 0.01, 0.02, ..., 0.20."""
    p = sorted_probabilities(logits)
    base = score(p, u, penalty=0)
    slope = score(p, u, penalty=1) - base  # Both scores are linear in λ.
    candidates = (base + penalty * slope for penalty in PENALTIES)
    best = _smallest_sets(candidates, label_positions(logits, labels), alpha)
    return partial(score, penalty=PENALTIES[best])


def tune_weights(logits: Floats, labels: Labels, u: Floats, alpha: float) -> Score:
    """The best weighted mean of APS, RAPS and SAPS, with weights in steps of 0.1."""
    parts = _parts(sorted_probabilities(logits), u)
    candidates = (np.tensordot(weights, parts, 1) for weights in SIMPLEX)
    best = _smallest_sets(candidates, label_positions(logits, labels), alpha)
    return lambda p, u: np.tensordot(SIMPLEX[best], _parts(p, u), 1)


def _parts(p: Floats, u: Floats) -> Floats:
    return np.stack([aps(p, u), raps(p, u), saps(p, u)])


def _smallest_sets(candidates: Iterable[Floats], positions: Labels, alpha: float) -> int:
    sizes = [mean_size(scores <= threshold(at(scores, positions), alpha)) for scores in candidates]
    return int(np.argmin(sizes))
