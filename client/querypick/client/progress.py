"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

OnProgress = Callable[[str, int, int], object]


@contextmanager
def progress_reporter(progress: bool | OnProgress) -> Iterator[OnProgress | None]:
    """The caller's callback, or for True one that draws a bar on standard error until the block ends."""
    if callable(progress) or not progress:
        yield progress if callable(progress) else None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    visible = console.is_terminal or console.is_jupyter
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not visible
    ) as bar:
        task = bar.add_task("starting", total=None)

        def show(stage: str, done: int, total: int) -> None:
            bar.tasks[0].finished_time = None  # one stage's end must not stop the clock
            bar.update(task, description=stage, completed=done, total=max(total, 1))

        yield show
