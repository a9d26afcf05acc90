"""Logits and labels as arrays, or an error that names the first bad row (from 1)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coin.errors import CoinError

Floats = NDArray[np.floating[Any]]
Labels = NDArray[np.intp]

LARGEST = 1e12  # Much beyond this, tuning overflows float32.


def as_logits(logits: Iterable[Any]) -> Floats:
    """A float32 array with one row per example and one column per class."""
    rows = [_as_row(cell, number) for number, cell in enumerate(logits, 1)]
    if not rows:
        raise CoinError("'logits' has no rows.")
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise CoinError(
                f"row {number}: 'logits' has {len(row)} values but row 1 has {len(rows[0])}; "
                "every row needs one per class."
            )
    array = np.stack(rows)
    if (bad := np.flatnonzero(~(np.abs(array) <= LARGEST).all(axis=1))).size:
        raise CoinError(
            f"row {bad[0] + 1}: 'logits' holds a missing, infinite or huge value; "
            f"expected finite numbers within ±{LARGEST:g}."
        )
    return array


def _as_row(cell: Any, number: int) -> Floats:
    problem = f"row {number}: 'logits' is not a list of two or more numbers, one per class."
    try:
        with np.errstate(over="ignore"):  # What overflows is reported as infinite.
            row = np.asarray(cell, dtype=np.float32)
    except (TypeError, ValueError):
        raise CoinError(problem) from None
    if row.ndim != 1 or len(row) < 2:
        raise CoinError(problem)
    return row


def as_labels(labels: Iterable[Any], logits: NDArray[Any]) -> Labels:
    """One class index, from 0, for each row of `logits`."""
    given = pd.Series(list(labels), dtype=object)
    rows, classes = logits.shape
    if len(given) != rows:
        raise CoinError(f"There are {rows} rows of logits but {len(given)} labels.")
    numbers = pd.to_numeric(given, errors="coerce").to_numpy(float)
    if (bad := np.flatnonzero(~np.isin(numbers, np.arange(classes)))).size:
        raise CoinError(
            f"row {bad[0] + 1}: 'label' is \"{given[bad[0]]}\"; "
            f"expected a whole number in the range 0 to {classes - 1}."
        )
    return numbers.astype(np.intp)
