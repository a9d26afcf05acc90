"""What reaches the user: one kind of exception, and the package's log."""

import logging
import sys


class CoinError(ValueError):
    """Bad input or a bad environment. The command line prints the message and no traceback."""


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(self.format(record), file=sys.stderr)


def show_messages() -> None:
    """Send the package's log, and no other library's, to standard error."""
    log = logging.getLogger("coin")
    if not log.handlers:
        log.addHandler(_AboveProgressBars())
        log.setLevel(logging.INFO)
