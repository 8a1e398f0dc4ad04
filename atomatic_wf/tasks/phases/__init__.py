"""Which of several phases is stable, and from which pressure."""
