"""Arithmetic with units over stored outputs and measured values."""
