"""Quantum ESPRESSO: PBE with SSSP pseudopotentials."""
