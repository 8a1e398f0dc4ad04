"""One relaxation for every calculator, and what it learns of the curvature."""
