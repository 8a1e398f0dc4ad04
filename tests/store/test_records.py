import json

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atomatic_wf.errors import StoreError
from atomatic_wf.store import job_id, new_flow_id
from atomatic_wf.store.hdf import build_image, read_member
from atomatic_wf.store.sealed import NewerFormatError, seal, unseal, write_once
from tests.engine import jobs

leaves = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.binary(max_size=5))
keys = st.one_of(st.text(max_size=4), st.sampled_from(["TYPE", "a/b", ".", "..", "x_GPa", "\udcff"]))
tables = st.lists(st.lists(st.one_of(st.floats(), st.integers()), min_size=2, max_size=2), max_size=3)
values = st.recursive(
    leaves | tables, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=12
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(values)
def test_a_value_comes_back_exactly(value):
    assert repr(read_member(build_image({"value": value}), "value")) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        "é" * 100_000,
        "\udcff",
        [[], []],
        [2**63, 1],
        {str(key): key for key in range(2000)},
        [[[0.5] * 3] * 3] * 999,
    ],
    ids=["long text", "surrogate", "empty rows", "huge integer", "large dict", "array"],
)
def test_unusual_values_come_back_exactly(value):
    assert repr(read_member(build_image({"value": value}), "value")) == repr(value)


def test_plain_h5py_reads_a_record(project):
    result = {
        "bulk_modulus_GPa": 173.8,
        "elastic_tensor_GPa": np.eye(6),
        "structure": {"forces_eV_A": [[0.0, 0.0, 1.0]]},
        "frequencies_THz": {"G": [0.0, 15.0]},
        "formula": "GaAs",
        "warnings": ["rough"],
    }
    run = project.run(one := jobs.echo(result), info={"request": "hi"}, files={"Cu.cif": b"data_Cu"})
    with h5py.File(project.store.root / "jobs" / f"{run.id_of(one)}.h5", locking=False) as file:
        job = file[run.id_of(one)]
        output = job["output"]
        assert output["bulk_modulus_GPa"][0] == 173.8
        assert np.array_equal(output["elastic_tensor_GPa"], np.eye(6))
        names = ["elastic_tensor_GPa", "structure/forces_eV_A", "frequencies_THz/G"]
        assert [output[name].attrs["units"] for name in names] == [b"GPa", b"eV/Angstrom", b"THz"]
        assert job["input/value/formula"][()] == b"GaAs"
        assert json.loads(output["warnings"][()].tobytes()) == ["rough"]
        assert json.loads(job["record"][()].tobytes())["flow_id"] == run.id
    with h5py.File(project.store.flow_path(run.id), locking=False) as file:
        assert file["files/Cu.cif"][()].tobytes() == b"data_Cu"
    flow = project.store.flow(run.id)
    assert (flow.info, flow.files, flow.imported) == ({"request": "hi"}, {"Cu.cif": b"data_Cu"}, False)


def test_any_changed_or_missing_byte_is_noticed():
    content = seal("job", build_image({"value": 1.5}))
    for position in range(0, len(content), 7):
        flipped = content[:position] + bytes([content[position] ^ 4]) + content[position + 1 :]
        for damaged in (flipped, content[:position]):
            with pytest.raises(StoreError):
                unseal("job", damaged, "it")


def test_a_newer_format_is_not_taken_for_damage():
    content = seal("job", b"image").replace(b"format 1", b"format 2")
    with pytest.raises(NewerFormatError, match="Update atomatic"):
        unseal("job", content, "it")


def test_a_record_is_written_once(tmp_path):
    assert write_once(tmp_path / "record", b"first", tmp_path)
    assert not write_once(tmp_path / "record", b"second", tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]


def test_ids_never_change():
    assert (new_flow_id("key"), job_id("faaaaaaaaaaa", "uuid")) == ("ffryock32azd", "jpfk4u6alfqt")
    assert new_flow_id() != new_flow_id()
