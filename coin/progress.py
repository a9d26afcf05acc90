"""The progress bar of long work."""

import sys

from tqdm.auto import tqdm


def progress(label: str, total: int, quiet: bool = False) -> tqdm:
    """It appears after a second. In a log file it is redrawn only now and then."""
    return tqdm(
        desc=label,
        total=total,
        disable=quiet,
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 20,
        miniters=0,
        smoothing=0,  # batches finish in bursts, so estimate from the whole
        leave=False,
    )
