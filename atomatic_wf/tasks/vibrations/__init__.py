"""A molecule's vibrations, and its thermochemistry as an ideal gas."""
