"""Scans of the energy against volume, and their fits."""
