"""What a task is, and how a document becomes jobs."""
