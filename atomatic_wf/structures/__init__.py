"""Build, read, check, edit and write structures."""
