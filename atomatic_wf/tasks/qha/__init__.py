"""Thermal expansion in the quasi-harmonic approximation."""
