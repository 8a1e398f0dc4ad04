"""Ask a computer about a material."""

__version__ = "0.1.0"
