"""The graph, its threads and its endpoint."""
