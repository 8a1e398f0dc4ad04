"""From an unstable crystal to the structure below it."""
