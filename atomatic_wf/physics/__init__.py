"""The physics that several tasks share."""
