"""What is done to whole columns, against the same done a cell at a time."""

import csv
import io
import random
import re
from datetime import date
from decimal import Decimal
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from querypick.files.cells import as_text, spell, spelled, tidy
from querypick.files.reading import splitting
from querypick.files.rounds.keys import comparable, fingerprints
from querypick.files.writing.formats import write_csv


def texts(pieces, count, longest, seed=0):
    draw = random.Random(seed)
    return ["".join(draw.choices(pieces, k=draw.randrange(longest))) for _ in range(count)]


def split(text, delimiter, block_bytes, quotes=True):
    """Each record's line and cells, and the fault that stopped the reading."""
    blocks = list(splitting.Splitter(Path("a"), text, delimiter, quotes=quotes).blocks(block_bytes))
    records = [(line, block.row(at)) for block in blocks for at, line in enumerate(block.lines.tolist())]
    return records, str(blocks[-1].fault or "")


@pytest.mark.parametrize(("delimiter", "quotes"), [(",", True), (" ", True), ("§", True), ("\t", False)])
def test_records_are_those_of_the_csv_module(delimiter, quotes):
    pieces = [*[delimiter, "\n", "a"] * 3, " ", "é", '"', '""', f'{delimiter}"x\n{delimiter}y"{delimiter}']
    faults = 0
    for number, text in enumerate(texts(pieces, 250, 16)):
        reader = csv.reader(
            io.StringIO(text + "\n"),
            delimiter=delimiter,
            quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        expected, line, fault = [], 1, ""
        try:
            for row in reader:
                expected.append((line, row))
                line = reader.line_num + 1
        except csv.Error:
            fault, faults = f"a, line {line}: a cell starts with a quote", faults + 1
        records, message = split(text, delimiter, 100 if number % 2 else 3, quotes)
        assert (records, message.partition(" but")[0]) == (expected, fault), text
    assert 20 < faults < 200 or not quotes


@pytest.mark.parametrize("cell", ["é" * 11, '"' + "x\n" * 6 + '"', '"' + "x\n" * 50])
@pytest.mark.parametrize("block_bytes", [1, 1000])
def test_a_cell_past_the_limit_is_named_by_its_records_line(monkeypatch, cell, block_bytes):
    monkeypatch.setattr(splitting, "MAX_CELL_CHARACTERS", 10)
    records, fault = split(f"{'é' * 10},b\n\nc,{cell}\nd,e", ",", block_bytes)
    assert [line for line, _ in records] == [1, 2]
    assert fault.startswith("a, line 3: a cell is over")


RNG = np.random.default_rng(0)
FLOATS = RNG.normal(size=300) * 10.0 ** RNG.integers(-8, 20, 300)
TIMES = pd.to_datetime([0, 1, 1000, 86_400_000, None, -(10**12)], unit="ms")


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([*FLOATS, *FLOATS.round(), 0.0, -0.0, 1e-4, 1e10, 1e16, np.nan, np.inf]),
        pd.Series(FLOATS, dtype=np.float32),
        pd.Series([0, -7, 10**10, 2**63 - 1, None], dtype="Int64"),
        pd.Series([1, 2.5, 2**60 + 1, None], dtype=object),
        pd.Series([1, 10**400], dtype=object),
        pd.Series([1, True, "a", None, [1], Decimal("1.50"), date(2024, 1, 2)], dtype=object),
        pd.Series(["a", None, np.nan, ""], dtype=object),
        pd.Series([None, None], dtype=object),
        pd.Series([True, False]),
        pd.Series([2.0, None, 0.5, 2.0], dtype="category"),
        pd.Series(TIMES),
        pd.Series(TIMES.tz_localize("UTC")),
        pd.Series(TIMES - TIMES[0]),
    ],
)
def test_a_column_is_spelled_as_its_cells_are(column):
    assert spelled(column).tolist() == [spell(value) for value in column.tolist()]


def test_a_column_is_tidied_as_its_cells_are():
    cells = texts([" ", "a", "'", "=", "\xa0", "e\u0301", "\r\n", "\u200b"], 500, 5)
    assert as_text(pd.Series(cells)[100:]).tolist() == [tidy(cell) for cell in cells[100:]]


def test_a_key_hashes_cells_without_case_and_trailing_zeros():
    def part(name, cell):
        cell = re.sub(r"^(-?[0-9]+)(?:[.,]0*|[.,]([0-9]*[1-9])0*)?$", r"\1.\2", cell.lower())
        return cell and f"{name}\x1f{cell}\x1e"

    first, second = (texts("-.,0007A", 500, 6, seed) for seed in (1, 2))
    rows = (part("a", a) + part("b", b) for a, b in zip(first, second, strict=True))
    expected = [blake2b(row.encode(), digest_size=6).hexdigest() for row in rows]
    assert fingerprints(pd.DataFrame({"B": second, "a": first})) == expected


def test_fractions_are_compared_to_so_many_digits():
    cells = ["1.25", "1.2345", "-1.2345", "0.00001", "01.5", "1234.5", "12345", "1e-07", "0.0012345"]
    rounded = ["1.25", "1.23", "-1.23", "1e-05", "1.5", "1230.", "12345.", "1e-07", "0.00123"]
    assert comparable(pd.Series(cells), 3).tolist() == rounded


@pytest.mark.parametrize("width", [1, 3])
def test_csv_is_written_as_the_csv_module_does_but_holds_no_formula(width):
    def safe(cell):
        is_formula = re.match(r"\s*[=+\-@]", cell) and not re.fullmatch(r"\s*[-+][0-9.,' ]*%?", cell)
        return "'" * bool(is_formula) + re.sub("\r\n?", "\n", cell)

    rows = np.reshape(texts('a5;"\r\n =-@%\u2003\x1c', 300 * width, 4), (-1, width)).tolist()
    write_csv(ours := io.StringIO(), rows, ";")
    csv.writer(theirs := io.StringIO(), delimiter=";", lineterminator="\n").writerows(
        map(safe, row) for row in rows
    )
    assert ours.getvalue() == theirs.getvalue()
