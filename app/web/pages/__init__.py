"""The planner's web pages."""
