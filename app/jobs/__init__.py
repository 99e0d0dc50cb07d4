"""The long-running processes: workers, the scheduler and their supervisor."""
