"""Time and memory benchmarks. `python -m benchmarks` rewrites their tables in docs/."""
