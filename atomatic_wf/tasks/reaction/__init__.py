"""The energy of a reaction between computed cells."""
