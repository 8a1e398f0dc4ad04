"""The tasks and calculators that other packages offer through an entry point."""

from dataclasses import dataclass
from functools import cache

from atomatic_wf.errors import InputError

GROUP = "atomatic.plugins"


@dataclass(frozen=True)
class Plugin:
    name: str
    package: str  # with its version
    offered: type | None
    problem: str | None = None

    def refusal(self) -> InputError:
        return InputError(
            f"The plug-in '{self.name}' of {self.package} {self.problem}. Mend or uninstall it."
        )


@cache
def plugins() -> dict[str, Plugin]:
    """By name. One that is broken keeps no other from working."""
    from importlib.metadata import entry_points

    found: dict[str, Plugin] = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        name = entry.name.lower()
        package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.module
        if name in found:
            found[name] = Plugin(name, package, None, f"has the name of one of {found[name].package}")
            continue
        try:
            offered = entry.load()
        except Exception as error:
            found[name] = Plugin(name, package, None, f"cannot be imported ({type(error).__name__}: {error})")
        else:
            is_class = isinstance(offered, type)
            found[name] = (
                Plugin(name, package, offered) if is_class else Plugin(name, package, None, "is no class")
            )
    return found


def plugin_classes(base: type) -> dict[str, type]:
    return {name: p.offered for name, p in plugins().items() if p.offered and issubclass(p.offered, base)}


def refuse_if_broken(name: str) -> None:
    if (plugin := plugins().get(name)) and plugin.problem:
        raise plugin.refusal()


def package_of(offered: type) -> str | None:
    """None for a class of our own."""
    if offered.__module__.startswith("atomatic_wf."):
        return None
    return next((plugin.package for plugin in plugins().values() if plugin.offered is offered), None)
