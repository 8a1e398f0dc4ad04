"""The task `relax`."""
