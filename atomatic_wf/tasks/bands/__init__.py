"""Electronic bands, their gap and their density of states."""
