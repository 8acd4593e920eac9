"""Benchmark results as Markdown, ready for the docs."""

from collections.abc import Iterable


def print_table(title: str, headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    headings = list(headings)
    print(f"\n### {title}\n")
    print("| " + " | ".join(headings) + " |")
    print("|---" + "|---:" * (len(headings) - 1) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
