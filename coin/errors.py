"""The one exception that is meant for the user."""


class CoinError(ValueError):
    """Bad input or a bad environment. The command line prints the message and no traceback."""
