"""How a structure is relaxed, for `relax` and for every task that must relax again."""
