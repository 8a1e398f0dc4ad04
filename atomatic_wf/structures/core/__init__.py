"""The structure as a value, with its symmetry, geometry and edits. It reads no file."""
