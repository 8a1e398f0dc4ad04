"""Stiffness tensors: the strains that determine one, its fit, and its moduli."""
