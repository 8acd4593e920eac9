"""CPU time of the commands on large files, beside a script in which pandas reads and writes the same file.

python -m benchmarks.table_speed [--rows 200000] [--repeats 3] [--files mixed,wide] [--commands ranked]

Each run is a fresh process, so start-up counts, and so does every thread. The least of the repeats is shown.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.markdown import print_table

LABELED = 200
START = ("-c", "from querypick.cli.main import main; main()")


def mixed(rows: int, numbers: int = 6, categories: Sequence[int] = (3, 12, 40)) -> pd.DataFrame:
    """An id, numbers, categories, a date and a few labels."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((rows, numbers))
    table = pd.DataFrame({"id": [f"T{row:07}" for row in range(rows)]})
    columns = {f"x{at}": (100 * np.exp(values[:, at])).round(2 * (at % 3)) for at in range(numbers)}
    columns["x0"] = columns["x0"].astype(int)
    columns["x1"][rng.random(rows) < 0.02] = np.nan
    for levels in categories:
        columns[f"kind{levels}"] = np.char.add("kind_", rng.integers(levels, size=rows).astype(str))
    columns["opened"] = (np.datetime64("2021-01-01") + rng.integers(1500, size=rows)).astype(str)
    labels = np.array(["low", "middle", "high"], object)[np.digitize(values[:, :2].sum(axis=1), [-0.6, 0.6])]
    labels[rng.permutation(rows)[LABELED:]] = None
    return table.join(pd.DataFrame(columns | {"label": labels}))


def with_times(rows: int) -> pd.DataFrame:
    seconds = np.random.default_rng(1).integers(10**8, size=rows)
    return mixed(rows).assign(opened=pd.to_datetime(seconds + 16 * 10**8, unit="s"))


def with_quotes(rows: int) -> pd.DataFrame:
    places = np.array(["Lima, Peru", 'The "Bay"', "São Paulo", "Line one\nline two", "Oslo"])
    return mixed(rows).assign(place=np.random.default_rng(1).choice(places, rows))


@dataclass(frozen=True)
class File:
    name: str
    make: Callable[[int], pd.DataFrame]
    read: str = "read_csv(path)"
    write: str = "to_csv(path, index=False)"
    share: float = 1
    """Of the rows, for files that are slow to make."""


FILES = {
    "mixed": File("mixed.csv", mixed),
    "narrow": File("narrow.csv", lambda rows: mixed(rows, 2, [12])),
    "wide": File("wide.csv", lambda rows: mixed(rows, 100), share=0.25),
    "times": File("times.csv", with_times),
    "semicolons": File(
        "semicolons.csv",
        mixed,
        "read_csv(path, sep=';', decimal=',')",
        "to_csv(path, index=False, sep=';', decimal=',')",
    ),
    "quotes": File("quotes.csv", with_quotes),
    "parquet": File("mixed.parquet", with_times, "read_parquet(path)", "to_parquet(path)"),
    "jsonl": File(
        "mixed.jsonl", mixed, "read_json(path, lines=True)", "to_json(path, lines=True, orient='records')"
    ),
    "workbook": File(
        "mixed.xlsx", mixed, "read_excel(path, engine='calamine')", "to_excel(path, index=False)", share=0.1
    ),
}
COMMANDS = {
    "logistic": "select --classifier logistic",
    "logistic-ranked": "select --classifier logistic --ranked {out}",
    "default": "select",
    "ranked": "select --ranked {out}",
    "second-round": "select --filled {sheets}",
    "predict": "predict --out {out}",
}


def cpu_seconds(arguments: Sequence[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    # An installed package has its bytecode, as pandas does.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([sys.executable, *arguments], env=environment, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def time_pandas(file: File, path: Path) -> float:
    script = f"path = {str(path)!r}; table = pd.{file.read}; path = {str(path.with_stem('copy'))!r}"
    return cpu_seconds(["-c", f"import pandas as pd; {script}; table.{file.write}"])


def time_command(command: str, path: Path) -> float:
    out, sheets = path.with_stem("out"), path.with_name("sheets")
    out.unlink(missing_ok=True)
    shutil.rmtree(sheets, ignore_errors=True)
    name, *options = (word.format(out=out, sheets=sheets) for word in command.split())
    start = [*START, name, str(path)]
    arguments = [*start, "--label", "label", "--id", "id", "--quiet", *options]
    if "--filled" in options:
        cpu_seconds(arguments)
        sheet = pd.read_excel(sheets / "round1.xlsx", engine="calamine", dtype=object)
        sheet.assign(label="low").to_excel(sheets / "round1.xlsx", index=False)
    return cpu_seconds(arguments)


def measure(file: File, rows: int, commands: Sequence[str], repeats: int, folder: Path) -> list[str]:
    path, table = folder / file.name, file.make(int(rows * file.share))
    eval(f"table.{file.write}", {"table": table, "path": path})  # the very call that the script makes
    runs = [
        [time_pandas(file, path), *(time_command(command, path) for command in commands)]
        for _ in range(repeats)
    ]
    floor, *times = np.min(runs, axis=0)
    shape = f"{len(table):,} x {table.shape[1]}"
    return [file.name, shape, f"{floor:.2f} s", *(f"{time / floor:.1f}" for time in times)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--files", default=",".join(FILES))
    parser.add_argument("--commands", default=",".join(COMMANDS))
    given = parser.parse_args()
    names = given.commands.split(",")
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "CPU time, as a multiple of the pandas script's",
            ["File", "Size", "pandas", *names],
            (
                measure(
                    FILES[file], given.rows, [COMMANDS[name] for name in names], given.repeats, Path(folder)
                )
                for file in given.files.split(",")
            ),
        )


if __name__ == "__main__":
    main()
