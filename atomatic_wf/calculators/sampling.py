"""The mesh of wave vectors in any calculator's method. This module is quick to import."""

from typing import Any


def mesh_of(method: dict[str, Any]) -> list[int]:
    """Return the number of wave vectors along each axis, in any calculator's method."""
    return method.get("kpoints") or [1, 1, 1]


def mesh_text(method: dict[str, Any]) -> str:
    """Return a method's mesh as in 8×8×8, or an empty text if it has none."""
    return "×".join(map(str, method.get("kpoints", ())))


def sampling(method: dict[str, Any]) -> dict[str, Any]:
    """Return what an output says of how a method samples reciprocal space."""
    return {"kpoints": method.get("kpoints")}
