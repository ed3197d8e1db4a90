"""Benchmarks the engine against peer libraries: `python -m benchmarks.evaluator [PART...]`."""
