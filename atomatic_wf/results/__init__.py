"""Reading of stored flows and results. Nothing here submits work or writes a record."""
