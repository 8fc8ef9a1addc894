"""Prometheus metrics. They are read from the stores, so they survive a restart."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streams.service.models import StreamStatus
from streams.store.status import Status

GAUGES = {
    "lag_seconds": "The age of the newest row.",
    "step_seconds": "What the newest step took to compute.",
    "steps": "Steps in the store, provisional ones included.",
    "nodes": "Nodes in the newest step.",
    "communities": "Communities in the newest step.",
    "rows_set_aside": "Rows that were left out, those of inputs that wait to be mended included.",
    "rows_staged": "Rows that are in no closed step yet.",
    "rows_held": "Rows that are dated in the future.",
    "posts_waiting": "Posts that are stored and not yet taken.",
    "last_success_timestamp_seconds": "When the last successful run began.",
}
COUNTERS = {
    "rows_read": "Rows read.",
    "rows_late": "Rows that came after their window had closed.",
    "rows_repeated": "Rows whose event id had been counted before.",
}


def _figures(status: Status) -> dict[str, Any]:
    return vars(status) | {
        "rows_set_aside": sum(status.rows_set_aside.values()),
        "last_success_timestamp_seconds": status.last_success and status.last_success.timestamp(),
    }


@dataclass(eq=False)
class _Streams(Collector):
    streams: list[StreamStatus]

    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("driftgraph_up", "1 unless the last run failed.", labels=["stream"])
        inputs = GaugeMetricFamily("driftgraph_inputs", "Inputs with a notice.", labels=["stream", "kind"])
        families = {
            figure: family(f"driftgraph_{figure}", meaning, labels=["stream"])
            for family, figures in ((GaugeMetricFamily, GAUGES), (CounterMetricFamily, COUNTERS))
            for figure, meaning in figures.items()
        }
        for stream in self.streams:
            up.add_metric([stream.name], stream.error is None)
            if stream.store is None:
                continue
            for kind, count in stream.store.inputs.items():
                inputs.add_metric([stream.name, kind], count)
            for figure, value in _figures(stream.store).items():
                if figure in families and value is not None:
                    families[figure].add_metric([stream.name], value)
        yield from (up, inputs, *families.values())


def exposition(streams: Iterable[StreamStatus]) -> bytes:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_Streams(list(streams)))
    return generate_latest(registry)
