"""The tasks and calculators that other packages offer through an entry point."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from functools import cache

from atomatic_wf.errors import InputError

GROUP = "atomatic.plugins"


@dataclass(frozen=True)
class Plugin:
    """A class that another package offers, or the reason why it cannot be used."""

    name: str
    package: str  # with its version
    offered: type | None
    problem: str | None = None

    def refusal(self) -> InputError:
        """Return the error that tells a user what is wrong with it."""
        return InputError(
            f"The plug-in '{self.name}' of {self.package} {self.problem}. Mend or uninstall it."
        )


@cache
def plugins() -> dict[str, Plugin]:
    """Return all plug-ins by name. One that is broken keeps no other from working."""
    from importlib.metadata import entry_points

    found: dict[str, Plugin] = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        name = entry.name.lower()
        package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.module
        if name in found:
            found[name] = Plugin(name, package, None, f"has the name of one of {found[name].package}")
            continue
        try:
            with printing_to_standard_error():
                offered = entry.load()
        except SystemExit as error:
            found[name] = Plugin(name, package, None, f"exits when it is imported ({error.code})")
        except Exception as error:
            found[name] = Plugin(name, package, None, f"cannot be imported ({type(error).__name__}: {error})")
        else:
            is_class = isinstance(offered, type)
            found[name] = (
                Plugin(name, package, offered) if is_class else Plugin(name, package, None, "is no class")
            )
    return found


@contextmanager
def printing_to_standard_error() -> Iterator[None]:
    """Keep what Python, a native library or a child process prints out of the JSON on standard output."""
    saved = None
    with suppress(OSError):  # this process may have no such streams
        _flush_output()
        saved = os.dup(1)
        os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        if saved is not None:
            _flush_output()
            os.dup2(saved, 1)
            os.close(saved)


def _flush_output() -> None:
    import ctypes

    for stream in (sys.stdout, sys.__stdout__):
        if stream is not None:
            with suppress(ValueError):  # it is closed
                stream.flush()
    ctypes.CDLL(None).fflush(None)


def plugin_classes(base: type) -> dict[str, type]:
    """Return, by name, the working plug-ins that extend this class."""
    return {name: p.offered for name, p in plugins().items() if p.offered and issubclass(p.offered, base)}


def refuse_if_broken(name: str) -> None:
    """Raise InputError if a plug-in of this name is installed and cannot be used."""
    plugin = plugins().get(name)
    if plugin and plugin.problem:
        raise plugin.refusal()


def package_of(offered: type) -> str | None:
    """Return the name and version of the package that offers a class, or None for one of our own."""
    if offered.__module__.startswith("atomatic_wf."):
        return None
    return next((plugin.package for plugin in plugins().values() if plugin.offered is offered), None)
