"""What to tell a user whose data support no promise, or whose score looks broken."""

import math
from bisect import bisect_left

import numpy as np
from scipy.special import betainc

from coin.selective.bounds import Counts, Flags, Floats, fewest_rows, passes
from coin.selective.metrics import auroc
from coin.selective.rules import STARTS, Ranked, certified, starts

# Every α from 0.0001 to 0.99 that has two significant digits.
ROUND_ALPHAS = [
    digits / scale for scale in (100_000, 10_000, 1000, 100) for digits in range(10, 100)
]


def score_hints(name: str, uncertainty: Floats, correct: Flags) -> list[str]:
    """Signs that a score is constant or points the wrong way."""
    if len(correct) > 1 and np.ptp(uncertainty) == 0:
        return [f"{name} is constant, so it can only accept every answer or none."]
    area, right = auroc(uncertainty, correct), int(correct.sum())
    pairs = max(right * (len(correct) - right), 1)
    if area < 0.5 - 2 * math.sqrt((len(correct) + 1) / (12 * pairs)):  # Mann–Whitney, two sigma
        return [
            f"{name} seems to point the wrong way: wrong answers look surer than right ones "
            f"(AUROC {area:.2f}). Check its direction: an uncertainty is larger when less sure, "
            "a confidence when surer."
        ]
    return []


def size_hints(rows: int, alpha: float, delta: float) -> list[str]:
    if rows >= (fewest := fewest_rows(alpha, delta)):
        return []
    return [f"Too few rows: α = {alpha:g} needs {fewest:,} or more, even if none is wrong."]


def smallest_alpha(calibration: Ranked, alpha: float, delta: float) -> float | None:
    """The first round value above α at which one of these scores gets a threshold."""

    def some_bound_holds(level: float) -> bool:
        return bool((passes(calibration.wrong, level, delta) & calibration.is_candidate).any())

    # The rule's starts move with α, so it cannot be bisected. This necessary condition can.
    looser = [level for level in ROUND_ALPHAS if level > alpha]
    for level in looser[bisect_left(looser, True, key=some_bound_holds) :]:
        if not np.isnan(certified(calibration, level, delta)).all():
            return level
    return None


def more_rows(calibration: Ranked, alpha: float, delta: float) -> int | None:
    """Roughly how many more rows would give a threshold, if the error rates stay as they are.

    Scales the counts up until one of the rule's starts passes; None if 1,000 times is not enough.
    """
    n, fewest = calibration.n, fewest_rows(alpha, delta)
    sets = np.arange(len(calibration.scores))[:, None]
    candidates = [np.flatnonzero(row) for row in calibration.is_candidate]

    def next_candidates(accepted: Floats) -> Counts:
        return np.array([row[row.searchsorted(accepted)] for row in candidates])

    for total in np.geomspace(max(1.1 * n, fewest), 1000 * max(n, fewest), 50).round():
        a = starts(int(total), alpha, delta)
        here = a * n / total
        # The error rate among a handful of rows is luck, so it is read further along.
        measured = next_candidates(np.maximum(here, min(fewest, n)))
        accepted = next_candidates(here) * total / n
        wrong = accepted * calibration.wrong[sets, measured] / measured
        p = betainc(accepted - wrong, wrong + 1, 1 - alpha)  # BinomCDF for fractional counts
        if (p <= delta / STARTS * (a[:, None] == a).sum(axis=1)).any():
            return int(total) - n
    return None
