"""Random sequences of the commands that write, with people labeling in between and things going wrong."""

import errno
import os
import random
import sys
from collections import Counter, namedtuple
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from querypick.cli.main import main
from querypick.client import Client

SHEETS = ["a.csv", "b.csv", "c.xlsx", "link.csv"]
MERGED = ["all.csv", "all.parquet"]
PREDICTED = ["done.csv", "done.xlsx"]
FOLDER = [f"rounds/round{number}.csv" for number in range(1, 4)]
TABLES = [*SHEETS, *MERGED, *PREDICTED, *FOLDER, "queue.jsonl", "theirs.csv"]
INTERRUPTED = 130
HAND_MADE = ["label", "verdict"]
Version = namedtuple("Version", "content mode inode")


def load(path):
    read = {
        ".csv": partial(pd.read_csv, dtype=str),
        ".xlsx": partial(pd.read_excel, engine="openpyxl"),
        ".jsonl": partial(pd.read_json, lines=True),
        ".parquet": pd.read_parquet,
    }
    return read[path.suffix](path)


def save(frame, path):
    write = {
        ".csv": partial(frame.to_csv, index=False),
        ".xlsx": partial(frame.to_excel, index=False),
        ".jsonl": partial(frame.to_json, orient="records", lines=True),
        ".parquet": frame.to_parquet,
    }
    write[path.suffix](path)


def work_in(path):
    """What people have typed into a file, as pandas sees it."""
    frame = load(path)
    if "querypick_source" in frame:
        frame["label"] = frame.label.where(frame.label != frame.querypick_predicted_label)
    columns = [name for name in HAND_MADE if name in frame]
    return {(name, *row) for name in columns for row in frame[["id", name]].dropna().itertuples(index=False)}


def snapshot():
    files = [path for path in Path().rglob("*") if path.is_file() and not path.is_symlink()]
    return {path: Version(path.read_bytes(), path.stat().st_mode, path.stat().st_ino) for path in files}


class Project:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        x = np.random.default_rng(seed).normal(size=80)
        source = pd.DataFrame({"id": [f"n{row}" for row in range(80)], "x": x})
        self.truth = dict(zip(source.id, np.where(x > 0, "up", "down").tolist(), strict=True))
        known = [*list(self.truth.values())[:8], *[None] * 72]
        source.assign(label=known).to_csv("source.csv", index=False)
        source.assign(label=self.truth.values()).to_csv("gold.csv", index=False)
        source.assign(verdict=self.truth.values()).to_csv("theirs.csv", index=False)
        Path("link.csv").symlink_to("linked.csv")
        self.work = {}
        self.expected = snapshot()
        self.check_work(self.expected)

    def existing(self, names):
        return [Path(name) for name in dict.fromkeys(names) if Path(name).exists()]

    def label_by_hand(self, names):
        paths = [path for path in self.existing(names) if "id" in load(path)]
        if not paths:
            return
        path = self.rng.choice(paths)
        frame, column = load(path), self.rng.choices(HAND_MADE, [9, 1])[0]
        cells = frame[column].tolist() if column in frame else [None] * len(frame)
        for row in self.rng.sample(range(len(frame)), 2):
            cells[row] = self.truth[frame.id[row]]
        if column == "label" and "querypick_source" in frame:  # the model is overruled, with no mark
            row = self.rng.choice(frame.index[frame.querypick_predicted_label.notna()])
            cells = frame.label.tolist()
            cells[row] = {"up": "down", "down": "up"}[frame.querypick_predicted_label[row]]
        save(frame.assign(**{column: cells}), path)
        path.chmod(self.rng.choice([0o600, 0o640, 0o664]))
        self.expected = snapshot()
        self.check_work([path])

    def command(self):
        """A command line, and how many files it writes."""
        rng = self.rng
        if rng.random() < 0.08:
            quick = "--strategy margin --seeds 2 --rounds 1 --batch-size 4 --jobs 1 --report s.html"
            return f"simulate gold.csv --label label {quick} --csv {rng.choice(['s.csv', 'all.csv'])}", 2
        call = rng.choices(["select", "predict", "review"], [5, 2, 2])[0]
        usual = [("--sheet", SHEETS), ("--ranked", ["queue.jsonl"]), ("--merged", MERGED)]
        chosen = rng.choices(usual, [2, 1, 3], k=rng.choice([1, 2]))
        chosen = {"predict": [("--out", PREDICTED)], "review": [("--merged", MERGED)]}.get(call, chosen)
        outputs = {option: rng.choice(names if rng.random() < 0.85 else TABLES) for option, names in chosen}
        sheets = self.existing(name for name in SHEETS if name not in outputs.values())
        words = [
            f"{call} source.csv --label label --classifier logistic",
            f"--seed {rng.randrange(99)}",
            rng.choice(["--id id", ""]),
            *(f"{option} {name}" for option, name in outputs.items()),
            *(f"--filled {path}" for path in sheets if rng.random() < 0.85),
        ]
        in_folder = rng.random() < 0.7
        words += ["--filled rounds --sheet-format csv" if call == "select" else "--filled rounds"] * in_folder
        if call != "select":
            return " ".join(words), 1
        # So small a bound is never proved here, and every round has picks.
        words += ["--strategy random --batch-size 2", "--max-error 0.001" * (rng.random() < 0.85)]
        return " ".join(words), len({*outputs, *["--sheet"] * in_folder})

    def check_work(self, paths):
        for path in paths:
            if path.suffix != ".html":
                real = path.resolve()
                before, self.work[real] = self.work.get(real, set()), work_in(path)
                assert before <= self.work[real], f"{path} lost labels"

    def check(self, code, outputs):
        """Check the files after a command, and return how many of the earlier ones got other content."""
        before, now = self.expected, snapshot()
        written = [path for path in now if now[path] != before.get(path)]
        self.check_work(written)
        assert all(now[path].mode == before[path].mode for path in before)
        assert not list(Path().rglob(".*"))
        assert Path("link.csv").is_symlink()
        assert len(written) in {0: [outputs], 1: [0], INTERRUPTED: [0, outputs]}[code]
        self.expected = now
        return sum(now[path].content != before[path].content for path in before)


def interrupt(patch, rng):
    """Let one of the next few calls that touch the disk fail."""
    left, error = rng.randrange(5), rng.choice([KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])

    def failing(real, target, *arguments, **options):
        nonlocal left
        # Libraries make folders of their own when they are first imported.
        if isinstance(target, int) or Path(target).absolute().is_relative_to(Path.cwd()):
            left -= 1
            if left == -1:
                raise error
        return real(target, *arguments, **options)

    for name in ("mkdir", "fsync", "chmod", "replace"):
        patch.setattr(os, name, partial(failing, getattr(os, name)))


def label_meanwhile(patch, project, line):
    """Someone saves labels in one of the outputs while the command waits for its reply."""

    def call(real):
        def after_labeling(*arguments, **options):
            project.label_by_hand([word for word in line.split() if word in TABLES])
            return real(*arguments, **options)

        return after_labeling

    for name in ("select", "predict", "review"):
        patch.setattr(Client, name, call(getattr(Client, name)))


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_commands_loses_a_label(seed, monkeypatch, capsys):
    project, seen = Project(seed), Counter()
    for _ in range(60):
        if project.rng.random() < 0.35:
            project.label_by_hand(project.rng.choices([[*SHEETS, *FOLDER], PREDICTED, TABLES], [14, 3, 3])[0])
        (line, outputs), mishap = project.command(), project.rng.random()
        code = INTERRUPTED
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(sys, "argv", ["querypick", *line.split(), "--overwrite"])
            patch.setattr("gc.set_threshold", lambda _: None)  # it would outlast the test
            if mishap < 0.25:
                interrupt(patch, project.rng)
            elif mishap < 0.4:
                label_meanwhile(patch, project, line)
            with pytest.raises(SystemExit) as stop:
                main()
            code = stop.value.code
        seen["replaced"] += project.check(code, outputs)
        seen[line.split()[0]] += code == 0
        seen["refused"] += "is not replaced" in capsys.readouterr().err
    assert seen["replaced"] >= 3
    assert seen["refused"] >= 3
    assert min(seen["predict"], seen["review"]) >= 1
    assert list(Path("rounds").iterdir())
