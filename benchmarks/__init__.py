"""Benchmarks, each run as `./run bench NAME`."""
