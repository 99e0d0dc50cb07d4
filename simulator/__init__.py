"""A simulated greenhouse for the demo, the tests and the benchmarks."""
