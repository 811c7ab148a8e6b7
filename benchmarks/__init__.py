"""Speed and accuracy, beside what a user would otherwise use. See `docs/benchmarks.md`."""
