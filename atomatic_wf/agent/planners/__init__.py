"""Planners that stand in for a model that calls tools."""
