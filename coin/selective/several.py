"""Two ways to use several scores that keep the certified rule's proof, and which one to take."""

import hashlib

import numpy as np

from coin.selective.bounds import Flags, Floats
from coin.selective.rules import Ranked, certified, pick

FITTED_SHARE = 0.3


def should_combine(n: int, k: int) -> bool:
    """Whether to fit a combination rather than split δ. It may depend on n and K alone."""
    return k > 1 and n >= max(500, 20 * k)


def rank_columns(scores: Floats, correct: Flags) -> Ranked:
    """One calibration set for each column of n × K scores."""
    return Ranked.sort(scores.T, np.broadcast_to(correct, scores.T.shape))


def best_score(calibration: Ranked, alpha: float, delta: float) -> tuple[int, float]:
    """Certify each score at δ; return the one that keeps most right answers, and its threshold.

    The choice keeps the promise at K·δ, by a union bound, so callers pass δ/K.
    """
    thresholds = certified(calibration, alpha, delta)
    best = int(pick(calibration.right, calibration.accepted(thresholds[:, None])[:, 0]).argmax())
    return best, float(thresholds[best])


def split_rows(scores: Floats, correct: Flags) -> tuple[np.ndarray, np.ndarray]:
    """A random split into rows to fit on and rows to calibrate on, the same for any row order.

    The rows are sorted and then shuffled. The shuffle is seeded by a hash of the table: a fixed
    seed would send the same ranks to the same side in every data set, which is not a random split.
    """
    table = np.ascontiguousarray(np.c_[scores + 0.0, correct])  # Adding 0 turns −0 into 0.
    order = table.view(f"S{table.shape[1] * table.itemsize}").ravel().argsort()
    seed = int.from_bytes(hashlib.sha256(table[order]).digest())
    shuffled = np.random.default_rng(seed).permutation(order)
    fitted = round(FITTED_SHARE * len(correct))
    return shuffled[:fitted], shuffled[fitted:]
