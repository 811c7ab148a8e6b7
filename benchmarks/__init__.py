"""Speed and accuracy benchmarks. Run them from the repository's root, as `docs/benchmarks.md` says."""
