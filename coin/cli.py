"""The `coin` command. Help returns at once, because everything else is imported later."""

import sys
from importlib import import_module
from pathlib import Path

from coin.errors import CoinError, show_messages

COMMANDS = ("run", "report", "certify", "answer", "audit", "tuning-bias", "reproduce")
SWEEPS = ("run", "tuning-bias")
HELP = Path(__file__).parent / "help"


def main(arguments: list[str] | None = None) -> int:
    command, *arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if {"-h", "--help"} & {command, *arguments}:
        topic = command if command in COMMANDS else "coin"
        print((HELP / f"{topic}.txt").read_text(encoding="utf-8"), end="")
        return 0
    show_messages()
    try:
        _dispatch(command, arguments)
    except (CoinError, OSError) as error:
        print(f"coin: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nStopped. Finished work is cached: the same command resumes.", file=sys.stderr)
        return 130
    return 0


def _dispatch(command: str, arguments: list[str]) -> None:
    if command not in COMMANDS:
        raise CoinError(f"There is no command {command!r}. Choose from: {', '.join(COMMANDS)}.")
    module = import_module(f"coin.commands.{command.replace('-', '_')}")
    flags = [argument for argument in arguments if argument.startswith("-")]
    if not flags:
        from coin.config import compose

        module.main(compose(command, arguments, module.Config))
    elif command in SWEEPS:
        from coin.sweep import launch

        launch(command, arguments, module.Config, module.main)
    else:
        raise CoinError(f"coin {command} takes key=value, and no {flags[0]}; see --help.")
