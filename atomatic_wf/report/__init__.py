"""Results for people: text and HTML."""
