"""Expensive jobs as Slurm jobs."""
