"""Read a document, and check its shape."""
