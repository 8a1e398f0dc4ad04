"""What a module of commands is given, so that it can add its commands to the parser."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

Handler = Callable[[Namespace], int]  # runs a command, and returns its exit status
AddCommand = Callable[[str, str, Handler], ArgumentParser]  # takes a command's name, its help and its handler
