"""The one kind of exception that reaches the user."""


class CoinError(ValueError):
    """Bad input or a bad environment. The command line prints the message and no traceback."""
