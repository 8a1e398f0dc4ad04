"""Lattice dynamics by finite displacements."""
