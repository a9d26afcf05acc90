"""The parquet cache: `cache/<stage>/<label>-<hash>/part-N.parquet`, a row for each key."""

import hashlib
import json
import logging
import os
import re
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock

from coin.errors import CoinError
from coin.files import replacing
from coin.progress import progress
from coin.sharing import claim

log = logging.getLogger(__name__)
Row = dict[str, Any]

FORMAT = 1
FLUSH_SECONDS = 2.0
SMALL_PART_BYTES = 8 * 2**20
MOST_UNMERGED_PARTS = 200


def digest(content: Any) -> str:
    """Of JSON values and dataclasses. Every field counts, so a new option cannot be forgotten."""
    text = json.dumps(content, sort_keys=True, default=asdict)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def label(name: object) -> str:
    """The last part of a model's id or a path, fit to be part of a file name."""
    return re.sub(r"[^\w.-]+", "-", Path(str(name)).name)[:48].strip("._-") or "unnamed"


def signature(files: Iterable[Path]) -> list[tuple[str, int, int, int]]:
    """What changes when a file does, without reading it."""
    stats = {str(path.resolve()): path.stat() for path in files}
    return [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in sorted(stats.items())]


def remember(cache: Path | None, name: object, about: Any, find: Callable[[], str]) -> str:
    """A fact that takes torch, the network or a long read to find, noted for the next run."""
    notes = Store(cache, "notes", name, about, {"value": pa.string()}, quiet=True)
    return notes.fetch(["note"], lambda _: [[{"key": "note", "value": find()}]])[0]["value"]


def remember_table(
    cache: Path | None, stage: str, name: object, about: Any, make: Callable[[], pd.DataFrame]
) -> pd.DataFrame:
    """A table that is made all at once, such as a data set."""

    def compute(_: list[str]) -> list[list[Row]]:
        return [[{"key": "table", "parquet": make().to_parquet(index=False)}]]

    tables = Store(cache, stage, name, about, {"parquet": pa.large_binary()}, quiet=True)
    return pd.read_parquet(pa.BufferReader(tables.fetch(["table"], compute)[0]["parquet"]))


class Store:
    """What one stage has computed under one recipe. With no `cache`, nothing is kept."""

    def __init__(
        self,
        cache: Path | None,
        stage: str,
        name: object,
        recipe: Any,
        columns: dict[str, pa.DataType],
        quiet: bool = False,
    ) -> None:
        self.stage, self.recipe, self.quiet = stage, recipe, quiet
        self.folder = cache and cache / stage / f"{label(name)}-{digest(recipe)[:16]}"
        self.schema = pa.schema({"key": pa.string(), **columns}, {"coin_format": str(FORMAT)})
        self._parts: dict[Path, pa.Table] = {}

    def fetch(
        self,
        keys: Sequence[str],
        compute: Callable[[list[str]], Iterable[list[Row]]],
        enough: Callable[[Row], bool] = lambda row: True,
    ) -> list[Row]:
        """The row of each key. `compute` yields, in batches, those missing or not `enough`.

        A job waits only for rows that another is computing. The processes of `accelerate launch`
        or `torchrun` each start on a shard of their own, then take over any that is left undone.
        """
        found, told = self._read(keys, enough), False
        rank, shards = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        while wanted := list(dict.fromkeys(key for key in keys if key not in found)):
            ours = [key for key in wanted if zlib.crc32(key.encode()) % shards == rank]
            with self._claim(ours or wanted) as free:
                found |= self._read(wanted, enough)
                if missing := [key for key in free if key not in found]:
                    found |= self._save_as_computed(compute(missing), len(missing))
                    if not found.keys() >= set(missing):
                        raise RuntimeError(f"The {self.stage} stage left rows out.")
            if not free:
                if not told and shards == 1:
                    told = True
                    log.info("Waiting for rows that another job is writing to %s", self.folder)
                time.sleep(0.2)
        return [found[key] for key in keys]

    def _save_as_computed(self, batches: Iterable[list[Row]], total: int) -> dict[str, Row]:
        rows: list[Row] = []
        saved, saved_at = 0, time.monotonic()
        try:
            with progress(self.stage, total, self.quiet) as bar:
                for batch in batches:
                    rows += batch
                    bar.update(len(batch))
                    if rows[saved:] and time.monotonic() - saved_at >= FLUSH_SECONDS:
                        self._write(rows[saved:])
                        saved, saved_at = len(rows), time.monotonic()
                        self._merge(at_least=MOST_UNMERGED_PARTS)
        finally:  # also on Ctrl-C, or when the model fails
            self._write(rows[saved:])
        self._merge(at_least=2)
        return {row["key"]: row for row in pa.Table.from_pylist(rows, self.schema).to_pylist()}

    def _read(self, keys: Sequence[str], enough: Callable[[Row], bool]) -> dict[str, Row]:
        table = pa.concat_tables([self.schema.empty_table(), *self._refresh().values()])
        rows = table.filter(pc.is_in(table["key"], pa.array(keys, pa.string()))).to_pylist()
        return {row["key"]: row for row in rows if enough(row)}

    def _refresh(self) -> dict[Path, pa.Table]:
        """The parts now on disk, oldest first. A part never changes, so each is read once."""
        while self.folder:
            try:
                paths = sorted(self.folder.glob("part-*.parquet"))
                self._parts = {
                    path: self._parts.get(path) or self._read_part(path) for path in paths
                }
                break
            except FileNotFoundError:
                continue  # another job merged it into a part that the next listing shows
        return self._parts

    def _read_part(self, path: Path) -> pa.Table:
        content = pa.BufferReader(path.read_bytes())
        try:
            table = pq.ParquetFile(content, page_checksum_verification=True).read()
            version = int((table.schema.metadata or {})[b"coin_format"])
            if version <= FORMAT:
                return table.cast(self.schema)
        except (pa.ArrowException, OSError, KeyError, ValueError):
            log.warning("%s is damaged; what it held will be computed again.", path)
            if os.access(path.parent, os.W_OK):
                path.unlink(missing_ok=True)
            return self.schema.empty_table()
        raise CoinError(f"{path} has the newer format {version}; upgrade coin to read it.")

    def _write(self, rows: list[Row]) -> None:
        if rows:
            self._write_part(pa.Table.from_pylist(rows, self.schema))

    def _write_part(self, table: pa.Table) -> None:
        if self.folder:
            path = self.folder / f"part-{time.time_ns()}{os.getpid():07d}.parquet"
            with replacing(path) as temporary:
                pq.write_table(table, temporary, compression="zstd", write_page_checksum=True)
            self._parts[path] = table

    def _merge(self, at_least: int) -> None:
        """Join the small parts, if there are `at_least` so many. A key's newest row stays."""
        if self.folder is None or len(self._parts) < at_least:
            return
        with FileLock(self.folder / "_merge.lock"):
            parts = self._refresh()
            small = [path for path, part in parts.items() if part.nbytes < SMALL_PART_BYTES]
            if len(small) < at_least:
                return
            table = pa.concat_tables([parts[path] for path in small])
            newest = {key: row for row, key in enumerate(table["key"].to_pylist())}
            self._write_part(table.take(pa.array(newest.values(), pa.int64())))
            for path in small:
                path.unlink(missing_ok=True)
                del self._parts[path]

    def _claim(self, keys: list[str]) -> AbstractContextManager[list[str]]:
        if self.folder is None:
            return nullcontext(keys)
        if not (described := self.folder / "_recipe.json").exists():
            with replacing(described) as temporary:
                temporary.write_text(json.dumps(self.recipe, indent=2, default=asdict))
        return claim(self.folder, keys)
