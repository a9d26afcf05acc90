"""Two ways to use several scores that keep the certified rule's proof, and which one to take."""

import hashlib

import numpy as np

from coin.selective.bounds import Counts, Flags, Floats
from coin.selective.rules import Ranked, certified, pick

FITTED_SHARE = 0.3


def should_combine(n: int, k: int) -> bool:
    """Whether to fit a combination rather than split δ. It may depend on n and K alone."""
    return k > 1 and n >= max(500, 20 * k)


def best_scores(calibration: Ranked, k: int, alpha: float, delta: float) -> tuple[Counts, Floats]:
    """Certify each score at δ, and keep the one that accepts the most right answers.

    Every k consecutive sets are one table's scores. Returns each table's choice and its threshold.
    The choice keeps the promise only at k·δ, by a union bound.
    """
    thresholds = certified(calibration, alpha, delta)
    right = pick(calibration.right, calibration.accepted(thresholds[:, None])[:, 0])
    best = right.reshape(-1, k).argmax(axis=1)
    return best, pick(thresholds.reshape(-1, k), best)


def split_rows(scores: Floats, correct: Flags) -> tuple[Counts, Counts]:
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
