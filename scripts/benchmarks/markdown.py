"""Tables in Markdown, a line at a time so that a long run shows its progress."""

from collections.abc import Iterable, Iterator, Sequence

Rows = Iterator[Sequence[str]]


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def header(*columns: str) -> list[str]:
    return [row(*columns), row(*["---"] * len(columns))]


def heading(title: str, *columns: str) -> list[str]:
    return [f"## {title}", "", *header(*columns)]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def show(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, flush=True)
    print()


def show_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(*header(*columns), sep="\n")
    show(row(*cells) for cells in rows)
