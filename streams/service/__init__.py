"""The long-running service: a scheduler, worker processes and the HTTP API."""
