import gzip
import os
import tracemalloc

import pytest

from atomatic_wf.errors import InputError
from atomatic_wf.limits import MAX_STRUCTURE_FILE_BYTES
from atomatic_wf.structures.io.read import load_bytes, read_structure

SAMPLES = [
    "rutile.cif", "chromium.mcif", "POSCAR", "nickel.xyz", "iron.pwi", "silicon.pwo", "salt.lmp", "nial.json",
]  # fmt: skip
RESAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without BOM": lambda text: text.encode("utf-16-be"),
    "blank lines": lambda text: ("\n\n" + text.replace("\n", "\n \n")).encode(),
    "no blank lines": lambda text: text.replace("\n\n", "\n").strip().encode(),
    "padding": lambda text: (" " + text.replace("\n", " \t\n  ")).encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "from a web page": lambda text: text.replace(" ", "\xa0").replace("-0.", "−0.").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_resaving_or_misnaming_a_file_changes_nothing(sample, name):
    reference = read_structure(sample(name).encode(), name)
    for how, resave in RESAVED.items():
        imported = read_structure(resave(sample(name)), "misnamed.xyz")
        assert imported.structure.to_dict() == reference.structure.to_dict(), how
        assert imported.warnings == [], how


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"Dear colleague,\nplease find attached\n", "not one of those read"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        (b"PK\x03\x04....", "zip archive"),
        (gzip.compress(b"data_x\n" * 99)[:-12], "incomplete gzip"),
    ],
    ids=range(5),
)
def test_other_files_are_refused_by_name(data, message):
    with pytest.raises(InputError, match=f"Cannot read thing.*{message}"):
        read_structure(data, "/some/where/thing")


def test_options_are_checked(read, sample):
    with pytest.raises(InputError, match="Did you mean 'poscar'"):
        read(sample("POSCAR"), format="poskar")
    assert "`block` was ignored" in read(sample("POSCAR"), format="VASP", block="a").warnings[0]


def test_atoms_that_are_nearly_overlapping_get_a_warning(read, sample):
    assert "only 1.41 Å apart" in read(sample("POSCAR").replace("3.75", "2.0")).warnings[0]


def test_only_ordinary_files_of_bounded_size_are_loaded(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "large").open("wb") as stream:
        stream.truncate(MAX_STRUCTURE_FILE_BYTES + 1)
    (tmp_path / "small").write_bytes(b"abc")
    assert load_bytes(tmp_path / "small") == b"abc"
    for name, message in {
        ".": "folder",
        "pipe": "pipe",
        "large": "64 MiB",
        "none": "no file",
        "\0": "read",
    }.items():
        with pytest.raises(InputError, match=message):
            load_bytes(tmp_path / name)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(b" " * 2**20) * 1000,
        lambda: b"200000\n\n" + b"H 0 0 0\n" * 200_000,
        lambda: b"t\n1\n9 0 0\n0 9 0\n0 0 9\nH\n200000\nDirect\n" + b"0 0 0\n" * 200_000,
        lambda: b"1\n\nH 0 0 0" + b" 11" * 500_000,
    ],
)
def test_a_refusal_past_the_limits_takes_little_memory(make):
    data = make()
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit"):
            read_structure(data, "large")
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()
