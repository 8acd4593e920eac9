"""What a round did, and where its job stands, in lines for the log."""

from collections import Counter
from collections.abc import Iterator

from querypick.cli.summary import percent, rounded_down, rounded_up
from querypick.client import Complete, Find
from querypick.common.phrases import counted
from querypick.label_studio.connector import Round
from querypick.label_studio.job import Progress
from querypick.label_studio.planning import Options
from querypick.label_studio.rankings import LABELS
from querypick.label_studio.review import Suspect


def describe_round(result: Round, options: Options, *, dry_run: bool = False) -> Iterator[str]:
    yield from (f"warning: {warning}" for warning in result.warnings)
    basis = f"tasks: {len(result.queue):,}, labels learned from: {result.labels:,}"
    if result.behind:
        basis = f"tasks: {len(result.queue):,}, and {result.behind:,} behind them"
    if result.cost is not None:
        basis += f", cost: {result.cost:g}"
    if result.outcome == "ranked":
        yield f"ranked the queue ({basis})"
    elif result.outcome == "unchanged" and not result.progress:
        yield f"the queue is already in order ({basis})"
    elif result.outcome == "dry run":
        yield f"would rank the queue ({basis}); nothing was changed"
    elif result.outcome == "nothing to rank":
        yield "nothing to rank: no task is waiting for its first annotator"
    if result.took_over:
        yield f"the project's own settings, which `restore` brings back: {result.own_settings}"
    if not (result.progress and options.goal):
        return
    yield _describe_job(result.progress, options.goal)
    if count := len(result.progress.model_labels):
        labels = f"the model's labels for the other {counted(count, 'task')}"
        if options.write_labels and not dry_run:
            yield f"{labels} are stored as the predictions {LABELS!r}; `export` prints every label"
        else:
            yield f"to store {labels} as predictions, run this with --write-labels"


def _describe_job(progress: Progress, goal: Complete | Find) -> str:
    status = progress.status
    stage = "done" if progress.done else status.stage if status and status.stage != "done" else "finishing"
    parts = [f"{stage}: people have labeled {progress.labeled:,} of {counted(progress.tasks, 'task')}"]
    sure = f"with {percent(goal.confidence)} confidence"
    if isinstance(goal, Find):
        parts[0] += f", and found {progress.found:,} of {goal.wanted!r}"
        if status and status.recall_bound is not None:
            parts.append(f"{sure}, that is at least {rounded_down(status.recall_bound)} of them")
    elif status and status.error_bound is not None:
        wrong = f"off by more than {goal.tolerance:g}" if goal.tolerance else "wrong"
        parts.append(f"{sure}, at most {rounded_up(status.error_bound)} of all labels are {wrong}")
    if stage == "finishing":
        parts.append(f"{counted(progress.waiting, 'task')} in the queue can be labeled only by people")
    elif not progress.done and status and status.labels_remaining is not None:
        # An audit's estimate takes the queued picks as answered.
        remaining = status.labels_remaining + progress.waiting * (stage == "auditing")
        parts.append(
            f"about {counted(min(remaining, progress.tasks - progress.labeled), 'more label')} to go"
        )
    return "; ".join(parts)


def suspect_row(suspect: Suspect, project_url: str) -> list[object]:
    votes = Counter(suspect.votes).most_common()
    return [
        suspect.task,
        suspect.label,
        suspect.suggested,
        round(suspect.score, 3),
        " ".join(f"{name}={count}" for name, count in votes),
        "yes" if suspect.needs_vote else None,
        f"{project_url}/data?task={suspect.task}",
    ]
