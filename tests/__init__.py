"""A regular package, since optimade installs one of this name."""
