"""The contenders of `benchmarks.round` and `benchmarks.round_memory`, and the job that they share."""
