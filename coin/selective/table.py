"""How the table meets the statistics: which rows take part, and which way a column points."""

import numpy as np
import pandas as pd

from coin.selective.bounds import Flags
from coin.selective.inputs import Direction


def has_response(table: pd.DataFrame) -> Flags:
    """An empty response is never accepted, so it takes no part in calibration either."""
    if "response" not in table:
        return np.ones(len(table), dtype=bool)
    # It is missing, not empty, in the rows of a run without responses that was joined to others.
    return (table["response"].astype("str").str.strip() != "").to_numpy()


def direction_of(column: str) -> Direction:
    return "confidence" if column == "confidence" else "uncertainty"
