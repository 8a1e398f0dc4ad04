"""Results for people: HTML, tables, figures, the methods text and the report."""
