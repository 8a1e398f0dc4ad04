"""Plain values to and from HDF5 images in memory, with the `TITLE` attributes that pyiron reads.

This uses h5py's low-level calls, because the high-level ones cost several times as much as the rest of a job.
"""

import os
from functools import cache, lru_cache
from typing import Any

import numpy as np
from h5py import h5a, h5d, h5f, h5g, h5l, h5o, h5p, h5s, h5t

from atomatic_wf.plain import is_packed_array, pack_array, with_arrays
from atomatic_wf.store.values import from_json, leaf_types, to_json
from atomatic_wf.units import find_unit

_MOST_GROUP_MEMBERS = 500  # a larger dict is a table of data, and far quicker as JSON
_COMPRESS_FROM_BYTES = 16_384
_BEST_COMPRESSION = 1_100  # deflate cannot do better
_KEPT_ARRAY = b"KEPT"  # marks a dataset that is never to become a list
_ARRAY_TYPES: dict[type, str] = {float: "f8", int: "i8", bool: "?"}
_SCALAR_TITLES: dict[type, bytes] = {float: b"float", int: b"int", bool: b"np_bool"}


class Json:
    """Marks a value that is stored as one JSON text, whatever its shape."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Group(dict[str, Any]):
    """Marks a dict of our own making that is stored as a group, whatever its size and its keys."""


def build_image(members: dict[str, Any]) -> bytes:
    """Return the bytes of an HDF5 file with these members. Equal values give equal bytes."""
    creation = h5p.create(h5p.FILE_CREATE)
    creation.set_obj_track_times(False)  # so that equal values give equal bytes
    file = h5f.create(os.urandom(8).hex().encode(), h5f.ACC_TRUNC, fcpl=creation, fapl=_in_memory())
    try:
        for name, value in members.items():
            _write(file, name, value, None)
        h5f.flush(file)
        return bytes(file.get_file_image())
    finally:
        file.close()


def changed_image(image: bytes, old_name: str, name: str, members: dict[str, Any]) -> bytes:
    """Return a copy in which one group has another name, and other values for some of its members."""
    access = _in_memory()
    access.set_file_image(image)
    file = h5f.open(os.urandom(8).hex().encode(), h5f.ACC_RDWR, fapl=access)
    try:
        h5g.open(file, b"/").move(old_name.encode(), name.encode())
        group = h5g.open(file, name.encode())
        for key, value in members.items():
            group.unlink(key.encode())
            _write(group, key, value, None)
        group.close()
        h5f.flush(file)
        return bytes(file.get_file_image())
    finally:
        file.close()


def _in_memory() -> Any:
    access = h5p.create(h5p.FILE_ACCESS)
    access.set_fapl_core(block_size=65_536, backing_store=False)
    access.set_libver_bounds(h5f.LIBVER_V18, h5f.LIBVER_V18)
    return access


def read_member(image: bytes, path: str) -> Any:
    """Return the value at `path`. The image may be a stranger's, so links that lead out are refused."""
    file = h5f.open_file_image(image)
    try:
        *groups, name = path.encode().split(b"/")
        parent = h5g.open(file, b"/")
        for group in groups:
            parent = _open(parent, group)
        return _read(parent, name)
    finally:
        file.close()


def _write(parent: Any, name: str, value: Any, units: str | None) -> None:
    unit = find_unit(name)
    units = unit.stored if unit else units  # inherited, as in frequencies_THz/G
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    kind = type(value)
    if is_packed_array(value):
        dataset = _write_dataset(parent, name, np.ascontiguousarray(with_arrays(value)), b"ndarray", units)
        _write_attribute(dataset, _KEPT_ARRAY, b"yes")
    elif kind is Group or (kind is dict and len(value) <= _MOST_GROUP_MEMBERS and all(map(_is_name, value))):
        group = h5g.create(parent, name.encode(), gcpl=_group_options())
        for key, item in value.items():
            _write(group, key, item, units)
    elif kind in _SCALAR_TITLES and (array := _as_array([value])) is not None:
        _write_dataset(parent, name, array, _SCALAR_TITLES[kind], units)
    elif kind is list and (array := _as_array(value)) is not None:
        _write_dataset(parent, name, array, b"ndarray", units)
    elif kind is bytes and value:
        _write_dataset(parent, name, np.frombuffer(value, "u1"), b"void", None)
    elif kind is str and value and _is_text(value):
        _write_dataset(parent, name, _as_bytes(value), b"unicode", None)
    else:
        _write_dataset(
            parent, name, _as_bytes(to_json(value.value if kind is Json else value)), b"json", units
        )


def _is_name(key: Any) -> bool:
    # In a group with a member TYPE, pyiron would import the class that it names.
    return type(key) is str and key.isprintable() and "/" not in key and key not in ("", ".", "..", "TYPE")


def _is_text(text: str) -> bool:
    return "\0" not in text and (text.isascii() or text.encode(errors="replace").decode() == text)


def _as_array(value: list) -> np.ndarray | None:
    """Return the array that gives back exactly this list, if there is one."""
    types = leaf_types(value)
    kind = types.pop() if len(types) == 1 else None
    if kind not in _ARRAY_TYPES:
        return None
    try:
        array = np.array(value, dtype=_ARRAY_TYPES[kind])
    except (OverflowError, ValueError):
        return None
    return array if array.ndim <= 32 else None


def _as_bytes(text: str) -> np.ndarray:
    # HDF5 compresses only arrays, so long text is an array of bytes and short text a string.
    data = text.encode()
    return np.frombuffer(data, "u1") if len(data) >= _COMPRESS_FROM_BYTES else np.array(data)


def _write_dataset(parent: Any, name: str, array: np.ndarray, title: bytes, units: str | None) -> Any:
    options = _dataset_options()
    if array.dtype == "u1" and array.size >= _COMPRESS_FROM_BYTES:
        options = options.copy()
        options.set_chunk((min(array.size, 2**20),))
        options.set_deflate(1)
    kind = _type(array.dtype)
    dataset = h5d.create(parent, name.encode(), kind, _space(array.shape), dcpl=options)
    dataset.write(h5s.ALL, h5s.ALL, array, kind)
    _write_attribute(dataset, b"TITLE", title)
    if units:
        _write_attribute(dataset, b"units", units.encode())
    return dataset


def _write_attribute(dataset: Any, name: bytes, text: bytes) -> None:
    array = np.array(text)
    kind = _type(array.dtype)
    h5a.create(dataset, name, kind, _space(())).write(array, kind)


@lru_cache(maxsize=1024)
def _type(dtype: np.dtype) -> Any:
    if dtype.kind != "S":
        return h5t.py_create(dtype, logical=True)
    kind = h5t.C_S1.copy()
    kind.set_size(dtype.itemsize)
    kind.set_strpad(h5t.STR_NULLPAD)
    kind.set_cset(h5t.CSET_UTF8)
    return kind


@lru_cache(maxsize=256)
def _space(shape: tuple[int, ...]) -> Any:
    return h5s.create_simple(shape) if shape else h5s.create(h5s.SCALAR)


@cache
def _group_options() -> Any:
    options = h5p.create(h5p.GROUP_CREATE)
    options.set_link_creation_order(h5p.CRT_ORDER_TRACKED)
    options.set_obj_track_times(False)
    return options


@cache
def _dataset_options() -> Any:
    options = h5p.create(h5p.DATASET_CREATE)
    options.set_obj_track_times(False)
    return options


def _open(parent: Any, name: bytes) -> Any:
    if parent.links.get_info(name).type != h5l.TYPE_HARD:
        raise ValueError("it links to another place")
    return h5o.open(parent, name)


def _read(parent: Any, name: bytes) -> Any:
    node = _open(parent, name)
    if isinstance(node, h5g.GroupID):
        order: dict[bytes, int] = {}
        node.links.iterate(lambda member, info: order.update({member: info.corder}), info=True)
        return {member.decode(): _read(node, member) for member in sorted(order, key=order.__getitem__)}
    options = node.get_create_plist()
    if options.get_external_count() or options.get_layout() == h5d.VIRTUAL:
        raise ValueError("its data lies in another file")
    array = np.empty(node.shape, node.dtype)
    if array.nbytes > _BEST_COMPRESSION * node.get_storage_size():
        raise ValueError("it claims more data than it holds")
    node.read(h5s.ALL, h5s.ALL, array)
    attribute = h5a.open(node, b"TITLE")
    title = np.empty(attribute.shape, attribute.dtype)
    attribute.read(title)
    match title.item():
        case b"json":
            return from_json(array.tobytes())
        case b"unicode":
            return array.tobytes().decode()
        case b"void":
            return array.tobytes()
        case b"ndarray":
            return pack_array(array) if h5a.exists(node, _KEPT_ARRAY) else array.tolist()
    return array.item()
