"""Runs any jobflow Flow durably. It knows no physics."""
