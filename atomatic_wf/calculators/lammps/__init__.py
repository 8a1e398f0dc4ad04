"""Empirical potentials, through LAMMPS."""
