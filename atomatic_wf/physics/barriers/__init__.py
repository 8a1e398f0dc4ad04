"""Bands of images between two states, and the saddle points on them."""
