"""Procedures that tasks share."""
