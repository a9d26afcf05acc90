"""Hydra multirun: every job gets a folder of its own, and a failed job does not stop the rest."""

import logging
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig

from coin.config import CONFIGS, VERSION_BASE, as_typed, compose_raw, parse, readable_errors
from coin.errors import CoinError, show_messages
from coin.store import digest

log = logging.getLogger(__name__)


def launch(
    command: str, arguments: Sequence[str], schema: type, main: Callable[[Any], None]
) -> None:
    """Hand the command line to Hydra, flags such as `-m` and `--cfg job` included."""
    typed = [
        as_typed(argument, sweep=True) if "=" in argument else argument for argument in arguments
    ]
    overrides = [argument for argument in typed if "=" in argument and argument[0] != "-"]

    def job(composed: DictConfig) -> None:
        show_messages()  # a launcher may have started a new process
        config: Any = parse(composed, schema)
        try:
            main(replace(config, output=config.output / _job_name(overrides)))
        except CoinError as error:
            log.error("Job %s failed: %s", _job_name(overrides), error)
            raise

    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra raises errors instead of printing them
    sys.argv = [f"coin {command}", *(a for a in typed if a not in overrides), *overrides]
    with readable_errors(command):
        hydra.main(CONFIGS, command, VERSION_BASE)(job)()


def sweep_jobs(overrides: Sequence[str]) -> list[list[str]]:
    """The overrides of each job of `coin run -m`, where only the config itself sweeps."""
    with readable_errors("run"):
        composed = compose_raw("run", list(map(as_typed, overrides)), with_hydra=True)
    axes = [
        [f"{key}={value}" for value in str(values).split(",")]
        for key, values in (composed.hydra.sweeper.params or {}).items()
    ]
    return [[*point, *overrides] for point in product(*axes)]


def _job_name(overrides: list[str]) -> str:
    """The values that the sweep varies, such as `model-qwen2.5-7b,seed-1`."""
    settings, parser = HydraConfig.get(), OverridesParser.create()
    preset = [f"{key}={value}" for key, value in (settings.sweeper.params or {}).items()]
    asked = {
        override.key_or_group: override for override in parser.parse_overrides(preset + overrides)
    }
    swept = {
        override.key_or_group: override.get_value_element_as_str().strip("'")
        for override in parser.parse_overrides(list(settings.overrides.task))
        if asked[override.key_or_group].is_sweep_override()
    }
    exact = ",".join(f"{key}-{value}" for key, value in swept.items())
    name = re.sub(r"[^\w.,-]+", "-", exact, flags=re.ASCII)[:120]
    return name if name == exact else f"{name}-{digest(exact)[:6]}"  # so that no two collide
