"""Elastic constants."""
