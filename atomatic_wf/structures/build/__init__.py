"""Crystals, layers, molecules and alloys from their names and formulas."""
