"""A simulated greenhouse, served as a real one would be."""
