"""One module per file format, each with a `read(text, choices)` that returns an `Imported`."""
