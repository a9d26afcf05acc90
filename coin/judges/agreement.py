"""The audit: how far each judge agrees with people."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv

from coin.errors import CoinError


def audit(table: pd.DataFrame, verdicts: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """Compare judges' verdicts with people's, which are in the column `correct`.

    There is one row for each judge and measure: `agreement`, `wrong_admitted` (a share of the
    wrong answers) and `right_refused` (of the right ones). `share` is `count` / `total`, and
    `low` and `high` are its 95% interval. All three are NaN where `total` is 0.
    """
    if "correct" not in table or table["correct"].isna().any():
        raise CoinError("An audit needs a person's verdict for every row, in the column 'correct'.")
    right = table["correct"].to_numpy(dtype=bool)
    questions = np.arange(len(table))
    if "question" in table:
        questions = pd.factorize(table["question"], use_na_sentinel=False)[0]
    rows = []
    for judge, verdict in verdicts.items():
        admitted = np.asarray(verdict, dtype=bool)
        if admitted.shape != right.shape:
            raise CoinError(f"'{judge}' has {admitted.size} verdicts for {right.size} rows.")
        for measure, hits, clusters in [
            ("agreement", admitted == right, questions),
            ("wrong_admitted", admitted[~right], questions[~right]),
            ("right_refused", ~admitted[right], questions[right]),
        ]:
            rows.append((judge, measure, hits.sum(), hits.size, *_share(hits, clusters)))
    return pd.DataFrame(
        rows, columns=["judge", "measure", "count", "total", "share", "low", "high"]
    )


def _share(hits: NDArray[np.bool_], clusters: NDArray[np.intp]) -> tuple[float, float, float]:
    """A share and its Clopper–Pearson interval at the effective sample size (Korn–Graubard).

    Answers to one question tend to be misjudged together, so they count for less than one each.
    """
    if not hits.size:
        return np.nan, np.nan, np.nan
    share = hits.mean()
    count = np.unique(clusters).size
    size = count  # The worst case, for when the data cannot show how alike the answers are.
    if 0 < share < 1 and count > 1:
        residuals = np.bincount(clusters, weights=hits - share)
        variance = count / (count - 1) * (residuals**2).sum() / hits.size**2
        independent = share * (1 - share) / hits.size
        size = hits.size * independent / max(variance, independent)
    yes, no = share * size, (1 - share) * size
    low = betaincinv(yes, no + 1, 0.025) if yes else 0.0
    high = betaincinv(yes + 1, no, 0.975) if no else 1.0
    return share, low, high
