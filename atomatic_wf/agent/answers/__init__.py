"""What code adds to an answer."""
