"""Benchmarks, each timed beside its baseline."""
