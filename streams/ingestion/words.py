"""A run, a timeline and a store's status as lines for a terminal or a log."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import PurePath
from typing import TYPE_CHECKING

from streams.ingestion.outcome import Outcome
from streams.store.notices import Kind
from tracker.report.words import count

if TYPE_CHECKING:
    from streams.store.status import Status
    from tracker.timeline import Timeline

# More lines than this about one kind of thing are not read.
LISTED = 10
# So many steps with so few edges point to a slip, such as 1m for a month.
MANY_THIN_STEPS, THIN_EDGES = 50, 5


def printable(text: str) -> str:
    """Text from users' data, with no character that a terminal would obey."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def one_line(outcome: Outcome) -> str:
    read = f"read {count(outcome.rows, 'row')}" if outcome.inputs else "nothing new"
    total = _steps(outcome.steps, outcome.provisional)
    line = f"{read}; {count(outcome.steps_added, 'new step')}, {total} in all"
    if not (outcome.steps or outcome.inputs or outcome.unfinished or outcome.problems or outcome.held):
        line += "; if input should have come by now, check `source`"
    if outcome.unfinished:
        line += f"; waiting for {count(outcome.unfinished, 'file')} that may still be being written"
    if outcome.problems:
        line += f"; {count(outcome.problems, 'input')} to mend, which `driftgraph status` lists"
    return line


def warnings_of(outcome: Outcome) -> Iterator[str]:
    """What became of the rows and inputs that were not simply counted."""
    if outcome.set_aside:
        yield printable(f"Set aside {_reasons(outcome.set_aside)}.")
    if outcome.repeated:
        yield f"Left out {count(outcome.repeated, 'row')} whose event id was counted before."
    if outcome.late:
        yield f"{count(outcome.late, 'row')} came after their window had closed: a later step counts them."
    if outcome.held and outcome.inputs:
        yield f"Holding {count(outcome.held, 'row')} dated in the future, until that time comes."
    for kind in (Kind.SET_ASIDE, Kind.REWRITTEN, Kind.OVERLAP, Kind.DUPLICATE):
        notices = [notice for notice in outcome.notices if notice.kind == kind]
        yield from (
            printable(f"{kind.capitalize()}: {_told(notice.input, notice.reason)}")
            for notice in notices[:LISTED]
        )
        if len(notices) > LISTED:
            yield f"... and {len(notices) - LISTED:,} more: `driftgraph status` lists them."
    if outcome.stopped:
        yield "Stopped early. Run it again to go on from here."


def summary(outcome: Outcome, timeline: Timeline) -> Iterator[str]:
    """What `track` prints."""
    from tracker.report.overview import Overview
    from tracker.report.story import biggest_events, tell

    loops = f", {count(outcome.self_loops, 'self-loop')} among them" if outcome.self_loops else ""
    read = f"Read {count(outcome.rows, 'row')} from {count(outcome.inputs, 'file')}{loops}"
    yield f"{read}{'.' if outcome.set_aside else '; none set aside.'}" if outcome.inputs else "No new rows."
    yield from map(printable, outcome.notes[:LISTED])
    if len(outcome.snapshots) > 1:
        names = [PurePath(name).name for name in outcome.snapshots]
        names[LISTED - 1 : -1] = ["..."] * (len(names) > LISTED)
        yield printable(f"Files with no times are steps in this order: {', '.join(names)}.")
    yield from warnings_of(outcome)
    overview = Overview(timeline)
    if overview.steps.is_empty():
        yield "No steps yet."
        return
    clock, last = overview.clock, overview.steps.row(-1, named=True)
    span = f", from {clock.label(0)} to {clock.label(-1)}" if len(clock) > 1 else f", for {clock.label(0)}"
    span = "" if clock.grain == "step" else span
    resumed = f" New: {outcome.steps_added:,}." if 0 < outcome.steps_added < outcome.steps else ""
    yield f"{_steps(outcome.steps, outcome.provisional)}{span}.{resumed}"
    yield f"{count(last['communities'], 'community')} among {count(last['nodes'], 'node')} at the last step."
    if (
        len(clock) >= MANY_THIN_STEPS
        and (edges := overview.steps["edges"].sort()[len(clock) // 2]) < THIN_EDGES
    ):
        yield (
            f"The median step has {count(edges, 'edge')}, too few to show groups. "
            "Try a longer --every: `driftgraph inspect` suggests one."
        )
    if events := biggest_events(overview):
        yield f"{count(overview.events.height, 'event')}; the main ones:"
    for event in events:
        told = "".join(f"community {part}" if isinstance(part, int) else part for part in tell(event))
        yield f"  {clock.label(event['position'])}: {told}"


def status_lines(status: Status) -> Iterator[str]:
    facts = {
        "steps": _steps(status.steps, status.provisional_steps) + ", offline" * status.offline,
        "newest step": status.steps
        and f"{status.time if status.time is not None else status.steps - 1}: "
        f"{count(status.communities or 0, 'community')} among {count(status.nodes or 0, 'node')}",
        "settings": ", ".join(f"{key} = {value}" for key, value in status.settings.items()),
        "files": status.files and f"{status.files:,}",
        "posts waiting": status.posts_waiting,
        "rows read": f"{status.rows_read:,}",
        "  set aside": _reasons(status.rows_set_aside) or "none",
        "  repeated": status.rows_repeated
        and f"{status.rows_repeated:,} had an event id that was counted before",
        "  late": status.rows_late and f"{status.rows_late:,} came after their window had closed",
        "  open": status.rows_staged and f"{status.rows_staged:,} are in no closed step yet",
        "  held": status.rows_held and f"{status.rows_held:,} are dated in the future",
        "last success": status.last_success and _ago(status.last_success),
        "failing": status.error and f"{count(status.failures, 'run')} in a row: {status.error}",
    }
    yield from (printable(f"{label + ':':<15}{fact}") for label, fact in facts.items() if fact)
    for kind, total in status.inputs.items():
        listed = [notice for notice in status.notices if notice.kind == kind]
        if listed:
            yield f"{kind} ({total:,}{'' if len(listed) == total else f', the newest {len(listed)} follow'}):"
        yield from (printable(f"  {_told(notice.input, notice.reason)}") for notice in listed)


def _told(name: str, reason: str) -> str:
    return reason if reason.startswith(name) else f"{name}: {reason}"


def _steps(steps: int, provisional: int) -> str:
    return count(steps, "step") + (f" ({provisional:,} provisional)" if provisional else "")


def _reasons(set_aside: Mapping[str, int]) -> str:
    return "; ".join(f"{count(rows, 'row')}: {reason}" for reason, rows in set_aside.items())


def _ago(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC, {(datetime.now(UTC) - moment).total_seconds():,.0f} s ago"
