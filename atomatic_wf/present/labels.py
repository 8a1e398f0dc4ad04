"""Names for results in a figure: what they share goes into its title, and the rest tells them apart."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from atomatic_wf.quantities import label_of, unit_of, with_symbol
from atomatic_wf.results.rows import ranged_values
from atomatic_wf.results.stored import StoredResult
from atomatic_wf.results.unlike_settings import unlike_settings
from atomatic_wf.workflow.settings_text import changed_parameters, setting_text

Traits = dict[str, str]
_BARE = ("formula", "prototype", "calculator", "structure")


def plot_title(results: Sequence[StoredResult]) -> str:
    first, *others = all_traits(results)
    shared = {key: text for key, text in first.items() if all(other.get(key) == text for other in others)}
    task = results[0].task_class
    subject = (task and task.title) or results[0].task.replace("_", " ").capitalize()
    calculator = shared.pop("calculator", None)
    material = ", ".join(
        text for key, text in shared.items() if key in ("formula", "prototype", "pressure_GPa")
    )
    return subject + (f": {material}" if material else "") + (f" ({calculator})" if calculator else "")


def series_labels(results: Sequence[StoredResult]) -> list[str]:
    """Each is unique, and none is blank."""
    labels = differences(all_traits(results))
    if len(set(labels)) < len(labels):  # as for files, or stored jobs, of two phases
        groups = [result.space_group for result in results]
        labels = differences(
            [
                own | {"group": g.symbol if g else ""}
                for own, g in zip(all_traits(results), groups, strict=True)
            ]
        )
    counts = Counter(labels)
    return [
        f"{label} ({r.id})" if counts[label] > 1 else label for label, r in zip(labels, results, strict=True)
    ]


def differences(traits: list[Traits], ignored: Collection[str] = (), blank: str = "") -> list[str]:
    keys = [key for key in dict.fromkeys(key for own in traits for key in own) if key not in ignored]
    varied = [key for key in keys if len({own.get(key) for own in traits}) > 1]
    return [
        ", ".join(filter(None, map(own.get, varied))) or blank or own.get("formula", "") for own in traits
    ]


def all_traits(results: Sequence[StoredResult]) -> list[Traits]:
    traits = []
    for result, unlike in zip(results, unlike_settings(results), strict=True):
        step = result.planned
        given = {"formula": result.formula, **ranged_values(result), "calculator": result.calculator}
        settings = {key: value for key, value in unlike.items() if key != "mesh"}
        if step:
            settings |= changed_parameters(step) | {"pressure_GPa": step.pressure_GPa}
        for key, value in settings.items():
            if key not in result.variant:
                given[key] = value
            elif value != result.variant[key]:  # an earlier step ranged over a parameter of this name
                given[f"{result.step}.{key}"] = value
        traits.append({key: _text(key, value) for key, value in given.items() if value is not None})
    if all(own.get("pressure_GPa") == "0 GPa" for own in traits):
        return [{key: text for key, text in own.items() if key != "pressure_GPa"} for own in traits]
    return traits


def _text(key: str, value: Any) -> str:
    if key in _BARE or key == "file":
        return str(value).rpartition("/")[2][:40]
    if unit_of(key) and isinstance(value, int | float):
        number = with_symbol(f"{value:g}", unit_of(key))
        return number if key == "pressure_GPa" else f"{label_of(key)} = {number}"
    return setting_text(key, value)
