"""The one path from a source to a store, which `track`, `ingest`, `serve` and `rebuild` all run."""

from streams.ingestion.outcome import Outcome
from streams.ingestion.run import backoff, describe, run_stream, run_with_retries
from streams.ingestion.tracking import files_stream, track_files, track_stream, write_report

__all__ = [
    "Outcome",
    "backoff",
    "describe",
    "files_stream",
    "run_stream",
    "run_with_retries",
    "track_files",
    "track_stream",
    "write_report",
]
