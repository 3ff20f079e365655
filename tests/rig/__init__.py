"""What the end-to-end tests, the soak and the benchmarks share: real targets, and hotprobe to run on them."""
