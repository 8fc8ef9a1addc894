"""Lasting ids and lifecycle events."""
