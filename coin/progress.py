"""The progress bar of long work."""

import sys
from typing import Any

from tqdm.auto import tqdm


def progress(label: str, total: int, quiet: bool = False) -> tqdm:
    """It appears after a second. A log file gets a whole line of it now and then."""
    pace: dict[str, Any] = {"delay": 1, "mininterval": 0.2}
    if not sys.stderr.isatty():
        pace = {
            "delay": 20,
            "mininterval": 20,
            "position": 0,
            "bar_format": "{desc}: {n}/{total}, {remaining} left\n",
        }
    return tqdm(
        desc=label,
        total=total,
        disable=quiet,
        miniters=0,
        smoothing=0,  # batches finish in bursts, so estimate from the whole
        leave=False,
        **pace,
    )
