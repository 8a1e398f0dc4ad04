"""Which compositions are stable."""
