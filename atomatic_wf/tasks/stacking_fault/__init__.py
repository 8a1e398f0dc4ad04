"""Stacking faults of fcc metals."""
