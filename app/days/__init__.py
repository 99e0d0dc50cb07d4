"""Each planting's daily features, derived or imported."""
