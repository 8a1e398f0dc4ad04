"""Atoms and small molecules on a surface."""
