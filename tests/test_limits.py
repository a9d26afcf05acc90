"""Input past a stated limit is refused with one line, by a process with 2 GB of memory."""

import subprocess
import sys
import zlib

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from PIL import Image

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced memory cap")
CAPPED = (
    "import resource, coin.cli; resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2);"
    "raise SystemExit(coin.cli.main())"
)


def many_rows(path):
    path.write_text("uncertainty,correct\n" + "1,1\n" * 10_000_001)


def huge_file(path):
    with path.open("wb") as file:
        file.truncate(3 * 10**9)


def long_text(path):
    path.write_text(f"question,answer\n{'x' * 1_000_001},y\n")


def many_samples(path):
    path.write_text(f"question,response,samples,correct\nq,a,{'|'.join('a' * 1001)},1\n")


def huge_image(path):
    """A small file whose header claims 144 million pixels."""
    Image.new("1", (1, 1)).save(picture := path.with_name("big.png"))
    content = picture.read_bytes()
    header = b"IHDR" + (12_000).to_bytes(4) * 2 + content[24:29]
    picture.write_bytes(content[:12] + header + zlib.crc32(header).to_bytes(4) + content[33:])
    path.write_text("question,answer,image\nq,a,big.png\n")


def far_cell(path):
    with xlsxwriter.Workbook(path.with_suffix(".xlsx")) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "question")
        sheet.write("XFD1048576", "stray")


def packed_rows(path):
    """A small file that unpacks to too many rows."""
    pd.DataFrame({"correct": True}, range(10_000_001)).to_parquet(path.with_suffix(".parquet"))


def packed_text(path):
    """A small file that unpacks to 3 GB, of which it stores one text once."""
    texts = pa.DictionaryArray.from_arrays([0] * 6000, ["x" * 500_000])
    pq.write_table(pa.table({"question": texts}), path.with_suffix(".parquet"), store_schema=False)


@pytest.mark.parametrize(
    ("write", "limit"),
    [
        (many_rows, "10,000,000"),
        (huge_file, "2,000,000,000"),
        (long_text, "1,000,000"),
        (many_samples, "1,000"),
        (huge_image, "80,000,000"),
        (far_cell, "100,000,000"),
        (packed_rows, "10,000,000"),
        (packed_text, "cannot be read"),  # the cap is met first: this limit is found by reading
    ],
)
def test_refused_under_a_memory_cap(tmp_path, write, limit):
    write(tmp_path / "own.csv")
    (table,) = tmp_path.glob("own.*")
    command = [sys.executable, "-c", CAPPED, "certify", f"input={table.name}", "alpha=0.1"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    (error,) = ended.stderr.splitlines()
    assert ended.returncode == 1
    assert limit in error
