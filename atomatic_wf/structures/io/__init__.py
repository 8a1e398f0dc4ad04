"""Structures from files and databases, and back to files."""
