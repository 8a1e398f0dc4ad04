"""Faces of crystals and of random alloys, and the slabs that are cut along them."""
