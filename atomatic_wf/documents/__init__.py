"""Workflow documents: read, checked, planned, and compiled to a jobflow Flow."""
