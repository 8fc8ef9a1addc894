"""The tracker of a store, and the steps that it has closed since the last commit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from streams.settings import Stream
from streams.store.writer import StepTables, Writer, as_stored
from tracker.errors import InputError
from tracker.window import Time

if TYPE_CHECKING:
    from streams.ingestion.features import Features
    from tracker.step import Step
    from tracker.tracking import Tracker

# From this size, building a step's tables takes longer than two threads lose in taking turns.
BACKGROUND_NODES = 10_000


class _Building(Mapping[str, pl.DataFrame]):
    """A step's tables, which another thread builds while the tracker takes the next step."""

    def __init__(self, step: Step, provisional: bool) -> None:
        thread = ThreadPoolExecutor(1)
        self.wait = thread.submit(
            lambda: {name: as_stored(name, rows) for name, rows in step.tables(provisional).items()}
        ).result
        thread.shutdown(wait=False)

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self.wait()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.wait())

    def __len__(self) -> int:
        return len(self.wait())


class SettingsError(Exception):
    """The tracker refused rows that the reader had passed, so no input is to blame."""


class Stepper:
    """Loads the checkpoint only when there is a step to take, so an idle run costs next to nothing."""

    def __init__(self, store: Writer, stream: Stream) -> None:
        self._store = store
        self._stream = stream
        self._closed: list[StepTables] = []
        self._building: _Building | None = None
        self.closed_steps = store.closed_steps()
        self.unsaved_rows = 0

    @cached_property
    def live(self) -> Tracker:
        from tracker.tracking import Tracker

        if (live := self._store.load_tracker()) is None:
            live = Tracker(**self._stream.overrides)
            if first_id := self._store.get("ids_from"):  # a rebuild that has closed no step yet
                live.rename({}, first_id)
        return live

    @cached_property
    def features(self) -> Features | None:
        from streams.ingestion.features import Features

        return Features(self._stream) if self._stream.features else None

    def step(
        self, live: Tracker, index: int, rows: pl.DataFrame, time: Time, late: pl.DataFrame | None
    ) -> StepTables:
        """One update. It is provisional unless `live` is the store's own tracker."""
        if late is not None:
            # An interval that is late for several windows has a row, and an age, for each.
            late = late.select("source", "target", "weight", time=pl.max_horizontal("time", "window"))
        features = self.features.at(time, index) if self.features else None
        step = live.update(rows.select("source", "target", "weight"), time, features, late)
        provisional = live is not self.live
        self.unsaved_rows += 0 if provisional else step.diagnostics["nodes"]
        if step.diagnostics["nodes"] < BACKGROUND_NODES:
            return step.tables(provisional)
        if self._building is not None:
            self._building.wait()  # so that steps, with their embeddings, never pile up
        self._building = _Building(step, provisional)
        return self._building

    def close(self, rows: pl.DataFrame, time: Time = None, late: pl.DataFrame | None = None) -> None:
        self._closed.append(self.step(self.live, self.closed_steps, rows, time, late))
        self.closed_steps += 1

    def close_snapshots(self, snapshots: list[pl.DataFrame]) -> None:
        """Close a step for each untimed snapshot of one input."""
        for rows in snapshots:
            try:
                self.close(rows)
            except InputError as error:
                raise SettingsError(str(error)) from error

    def save(self, provisional: Sequence[StepTables] | None = None) -> None:
        """Write the closed steps under one checkpoint. With nothing new, the old provisional steps stay."""
        if self._closed or provisional is not None:
            self._store.publish(self._closed, provisional or ())
        if self._closed:
            self._store.save_tracker(self.live)
        self._closed, self.unsaved_rows = [], 0
