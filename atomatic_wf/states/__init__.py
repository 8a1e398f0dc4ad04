"""What the records mean: states, their index, lineage, verification and archives. It knows no physics."""
