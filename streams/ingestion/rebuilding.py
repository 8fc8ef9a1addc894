"""Computing a stream afresh into a new store, under the community ids of the old one."""

from __future__ import annotations

import shutil
import time
from bisect import bisect_right
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from streams.ingestion.outcome import Outcome, Progress
from streams.ingestion.run import run_stream
from streams.ingestion.tracking import files_stream
from streams.settings import Stream
from streams.sources.ledger import Ledger
from streams.sources.listing import list_files
from streams.store import queries
from streams.store.notices import Kind, Notices
from streams.store.position import Position
from streams.store.reader import Reader, reading
from streams.store.writer import Writer, writing
from tracker.errors import InputError

ID_COLUMNS = {
    "memberships": ["community"],
    "communities": ["community"],
    "events": ["community", "others"],
    "moves": ["before", "after"],
}


@dataclass(frozen=True)
class Rebuilt:
    outcome: Outcome
    carried: int  # communities that have their old id
    fresh: int
    missing: list[str]  # files that the old store counted and the new one did not


def from_config(
    path: Path, name: str | None, out: Path, files: list[str], changes: dict[str, Any]
) -> tuple[Path, Stream]:
    """The old store of a config's stream, and that stream with the store `out`."""
    from streams.config import load_config

    if files or changes:
        raise InputError(f"the stream goes on under the settings in {path}, so make your changes there.")
    streams = load_config(path).choose([name] if name else None)
    if len(streams) > 1:
        raise InputError(f"{path} has several streams. Choose one, such as --stream {streams[0].name}.")
    return streams[0].store, streams[0].model_copy(update={"store": out})


def from_store(old: Path, out: Path, files: list[str], changes: dict[str, Any]) -> Stream:
    """A stream of the files that a store counted, under its settings but for `changes`."""
    with reading(old) as store:
        settings, counted = store.get("settings", {}), Ledger(store).names()
    if settings.pop("source", "files") != "files":
        raise InputError(f"{old} was not fed by files. Give `rebuild` its config file.")
    if settings.pop("features", False) and "features" not in changes:
        raise InputError(f"{old} was made with node features. Name their file with --features.")
    if not files and (gone := [name for name in counted if not Path(name).is_file()] or not counted):
        first = f", such as {gone[0]}" if isinstance(gone, list) else ""
        raise InputError(f"the files that {old} counted are not all here{first}. Name the files to read.")
    return files_stream(files or counted, out, **settings | changes)


def rebuild(old: Path, stream: Stream, **options: Any) -> Rebuilt:
    """Run `stream` from its start into `stream.store`, which appears only when it is whole.

    The old store is only read. `options` go to `run_stream`.
    """
    if stream.by:
        raise InputError("`rebuild` takes no --by. Rebuild each key's store by itself.")
    out = stream.store.absolute()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{stream.store} already exists. `rebuild` writes a new store: choose a new folder.")
    with reading(old) as before:
        was = Position.of(before)
        was_closed = before.closed_steps() == before.step_count()
        counted = Ledger(before).names()
    draft = stream.model_copy(update={"store": _start_draft(out, old)})
    if stream.kind == "files" and not options.get("strict"):
        _await_corrections(draft, set(counted), options.get("progress"))
    outcome = run_stream(draft, **options)
    for notice in outcome.notices:
        if notice.kind == Kind.WAITING and notice.input in counted:
            raise InputError(f"{notice.input} is still being written. Rebuild once it is complete.")
    with reading(draft.store) as after:
        nothing_newer = Position.of(after).newest == was.newest
    if was_closed and nothing_newer and outcome.provisional:
        run_stream(draft, close=True, **options)
    with writing(draft.store) as store:
        with reading(old) as before:
            ids, next_id, carried = _match_ids(before, store)
        _renumber(store, ids, next_id)
        kept = set(Ledger(store).names())
        store.commit()
    last = run_stream(draft, **options)
    outcome.steps = outcome.steps_added = last.steps
    outcome.provisional = last.provisional
    draft.store.replace(out)
    return Rebuilt(outcome, carried, len(ids) - carried, [name for name in counted if name not in kept])


def _await_corrections(draft: Stream, counted: set[str], progress: Progress | None) -> None:
    """A file that was corrected a moment ago must rest, or its windows would close without it."""
    fresh = [
        entry for entry in list_files(draft, strict=False) if entry.name in counted and not entry.has_rested()
    ]
    with writing(draft.store) as store:
        for entry in fresh:  # one that still grows after the wait is then known for a log
            Notices(store).post(entry.name, Kind.WAITING, "it may still be being written", stamp=entry.stamp)
        store.commit()
    if fresh:
        if progress:
            progress("resting", 0, None)
        time.sleep(max(entry.settle for entry in fresh))


def _start_draft(out: Path, old: Path) -> Path:
    draft = out.with_name(f"{out.name}.partial")
    if draft.exists():
        with writing(draft) as store:
            if store.get("rebuilt_from") is None and Position.of(store).rows_read:
                raise InputError(
                    f"{draft} is in the way, and is no unfinished rebuild. Choose another folder."
                )
        shutil.rmtree(draft)
    with writing(draft) as store:
        store.set("rebuilt_from", {"store": str(old.absolute()), "last_post": 0})
        store.commit()
    return draft


def _match_ids(old: Reader, new: Reader) -> tuple[dict[int, int], int, int]:
    """The id for each of the new store's communities, the next free id, and how many ids are old ones.

    The newest steps decide first, as theirs are the ids that are in use.
    """
    old_times, new_times = (_closed(store, "steps").select("time").collect()["time"] for store in (old, new))
    comparable = all(t.null_count() == 0 for t in (old_times, new_times))
    comparable &= old_times.dtype.is_temporal() == new_times.dtype.is_temporal()
    old_starts, new_starts = old_times.to_physical().to_list(), new_times.to_physical().to_list()
    lives = (
        _closed(new, "communities")
        .group_by("community")
        .agg(last=pl.col("step").max(), prime=pl.col("step").sort_by("size", "step").last())
        .sort("community")
        .collect()
    )
    ids: dict[int, int] = {}
    used: set[int] = set()
    for step in sorted({*lives["last"], *lives["prime"]}, reverse=True) if old_starts else ():
        then = bisect_right(old_starts, new_starts[step]) - 1 if comparable else step
        then = min(max(then, 0), len(old_starts) - 1)
        for community, heir_to in _overlaps(
            *(queries.at_step(s, "memberships", n) for s, n in ((new, step), (old, then)))
        ):
            if community not in ids and heir_to not in used:
                ids[community] = heir_to
                used.add(heir_to)
    highest = _closed(old, "communities").select(pl.col("community").max()).collect().item()
    first_free = max(old.get("ids_from", 0), 0 if highest is None else highest + 1)
    fresh = [community for community in lives["community"] if community not in ids]
    ids |= {community: first_free + rank for rank, community in enumerate(fresh)}
    return ids, first_free + len(fresh), len(used)


def _closed(store: Reader, table: str) -> pl.LazyFrame:
    return store.scan(table, 0, store.closed_steps() - 1)


def _overlaps(new: pl.DataFrame, old: pl.DataFrame) -> list[tuple[int, int]]:
    """Pairs of communities that share most of the smaller one's members, the largest overlap first."""
    both = (
        new.select("node", new="community").join(old.select("node", old="community"), on="node").drop_nulls()
    )
    shared = pl.col("len")
    pairs = both.group_by("new", "old").len()
    smaller = pl.min_horizontal(shared.sum().over("new"), shared.sum().over("old"))
    ranked = pairs.filter(2 * shared > smaller).sort("len", "new", "old", descending=[True, False, False])
    return list(ranked.select("new", "old").iter_rows())


def _renumber(store: Writer, ids: dict[int, int], next_id: int) -> None:
    """Rename the communities of the closed steps and of the checkpoint, and drop the provisional steps."""
    store.publish([], [])
    for table in ID_COLUMNS:
        store.rewrite(table, partial(_renamed, table, ids))
    if (live := store.load_tracker()) is not None:
        live.rename(ids, next_id)
        store.save_tracker(live)
    store.set("ids_from", next_id)  # so that a later rebuild reuses no id of an earlier store
    position = Position.of(store)
    position.review_at = 0.0
    position.save(store)


def _renamed(table: str, ids: dict[int, int], rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(
        pl.col(name).list.eval(pl.element().replace(ids)) if name == "others" else pl.col(name).replace(ids)
        for name in ID_COLUMNS[table]
    )
    return rows.sort("step", "community") if table == "communities" else rows
