"""What reaches the user: one kind of exception, and the package's log."""

import logging


class CoinError(ValueError):
    """Bad input or a bad environment. The command line prints the message and no traceback."""


def show_messages() -> None:
    """Send the package's log, and no other library's, to standard error."""
    log = logging.getLogger("coin")
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
