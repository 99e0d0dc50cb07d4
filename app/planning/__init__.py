"""The planner's questions: what can be promised, what if, and how good were the forecasts."""
