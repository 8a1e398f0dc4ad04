"""The equation of state."""
