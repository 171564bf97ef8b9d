"""What `dpk run` shows on standard error."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn
from rich.table import Table

from dpk_assets.recipe.bound import BoundRecipe
from dpk_assets.summary import BuildFailed, StepSummary, Summary
from dpk_assets.terminal import printable
from resources.store.layout import export_folder
from resources.store.manifest import WHOLE
from resources.tasks import workers
from transforms.errors import name_some
from transforms.merging import MERGED

MOST_ERRORS_SHOWN, MOST_NOTES_SHOWN = 20, 10

console = Console(stderr=True, markup=False, emoji=False, highlight=False)
if not console.is_terminal:
    console.width = 120


def say(text: str, style: str | None = None) -> None:
    console.print(printable(text), style=style, soft_wrap=True)


@contextmanager
def progress_bars() -> Iterator[workers.Progress]:
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bars: dict[str, TaskID] = {}
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal
    ) as progress:

        def advance(label: str, done: int, total: int) -> None:
            if label not in bars:
                bars[label] = progress.add_task(label)
            progress.update(bars[label], completed=done, total=total)

        yield advance


def show_run(bound: BoundRecipe, summary: Summary, failure: BuildFailed | None) -> None:
    console.print(_funnel(summary))
    if passed_over := [path for step in summary.steps for path in step.stats.get("passed_over", ())]:
        say(f"Passed over {len(passed_over)} file(s) that are not inputs: {name_some(passed_over, 5)}")
    for step in summary.steps:
        notes = step.stats.get("notes", [])
        for note in notes[:MOST_NOTES_SHOWN]:
            say(f"{step.name}: {note}", "yellow")
        if len(notes) > MOST_NOTES_SHOWN:
            say(f"{step.name}: ... and {len(notes) - MOST_NOTES_SHOWN:,} more; --json lists all.", "yellow")
        if step.removed and not step.rows_out:
            say(f"{step.name} removed all {step.rows_in:,} documents: {_top_reasons(step)}.", "yellow")
    _show_deletions(summary, "Withdrew", "Deleted")
    for note in getattr(failure, "__notes__", []):
        for line in note.splitlines():
            say(line, "dim")
    _show_errors(summary)
    if failure:
        say("Later steps did not run. Finished shards are kept for the next run.", "red")
        return
    if not (summary.withdrawn or summary.deleted_steps or any(s.shards_computed for s in summary.steps)):
        say("Everything was up to date.")
    for place in _results(bound, summary):
        say(f"{'Trial' if bound.limit else 'Result'}: {place}", "yellow" if bound.limit else "green")
    if bound.limit:
        say("This is a sample, not the dataset. Leave out --limit to build that.", "yellow")
    say(f"What was removed, and why: dpk report {shlex.quote(_short(bound.output))}")


def show_plan(summary: Summary) -> None:
    _show_deletions(summary, "Would withdraw", "Would delete")
    for step in summary.steps:
        by_reason: dict[str, list[str]] = {}
        for shard, reason in step.stats["stale"].items():
            by_reason.setdefault(reason, []).append("all shards together" if shard == WHOLE else shard)
        state = "stale" if by_reason else "loses the withdrawn documents" if summary.withdrawn else None
        say(f"{step.name}: {state or 'up to date'}", state and "yellow")
        for reason, shards in by_reason.items():
            say(f"  {reason}: {name_some(shards, 5)}")
    _show_errors(summary)


def _show_deletions(summary: Summary, withdraw: str, delete: str) -> None:
    if summary.withdrawn:
        say(f"{withdraw} {len(summary.withdrawn):,} input(s): {name_some(summary.withdrawn)}", "yellow")
    if summary.deleted_steps:
        say(f"{delete} the step(s) {', '.join(summary.deleted_steps)}", "yellow")


def _show_errors(summary: Summary) -> None:
    sources: dict[tuple[str, str], list[str]] = {}
    for error in summary.errors:
        sources.setdefault((error.step, error.message), []).extend(filter(None, [error.source]))
    for (step, message), names in list(sources.items())[:MOST_ERRORS_SHOWN]:
        say(f"Error in {step}: {f'{name_some(names, 3)}: ' if names else ''}{message}", "red")
    if len(sources) > MOST_ERRORS_SHOWN:
        say(f"... and {len(sources) - MOST_ERRORS_SHOWN} more errors; --json lists all.", "red")


def _funnel(summary: Summary) -> Table:
    table = Table("step", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.columns[0].no_wrap = True
    rewrites = any("changed" in step.stats for step in summary.steps)
    merges = any(step.merged for step in summary.steps)
    adds = any(step.added for step in summary.steps)
    for heading in (
        "rows in",
        *["added"] * adds,
        "rows out",
        "removed",
        *["merged"] * merges,
        *["changed"] * rewrites,
        "redone",
        "time",
    ):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("top reasons", overflow="fold")
    for step in summary.steps:
        table.add_row(
            step.name,
            f"{step.rows_in:,}",
            *[f"{step.added:,}" if step.added else ""] * adds,
            f"{step.rows_out:,}",
            f"{step.removed - step.merged:,}" if step.removed > step.merged else "",
            *[f"{step.merged:,}" if step.merged else ""] * merges,
            *[f"{step.stats['changed']:,}" if "changed" in step.stats else ""] * rewrites,
            f"{step.shards_computed}/{step.shards_computed + step.shards_reused}",
            f"{step.seconds:.1f}s",
            printable(_top_reasons(step)),
        )
    return table


def _top_reasons(step: StepSummary) -> str:
    losses = [
        f"{reason} {rows:,}" for reason, rows in step.stats["removed_by_reason"].items() if reason != MERGED
    ]
    return ", ".join(losses[:3])


def _results(bound: BoundRecipe, summary: Summary) -> Iterator[str]:
    """Where the steps that end a branch left their files, the finished text, and what was exported."""
    ran = [step for step in bound.steps if step.name in {done.name for done in summary.steps}]
    for step in ran:
        readers = (
            later for later in ran if step.name in later.shape.readers.values() and later.gives_documents
        )
        if all(later.reference.name == "tokenization" for later in readers):
            elsewhere = step.transform.destination()
            inside = export_folder(step.name) if step.is_export else step.name
            yield _short(elsewhere or f"{bound.output}/{inside}") + "/"


def _short(location: str) -> str:
    return location.removeprefix(os.getcwd() + os.sep)
