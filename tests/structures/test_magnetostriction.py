"""An antiferromagnet that its order has strained is still named by its cube."""

import numpy as np
import pytest
from pytest import approx

from atomatic_wf.physics.parent_lattice import with_parent_lattice
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.magnetic_orders import with_order
from atomatic_wf.structures.core.symmetry import space_group
from atomatic_wf.tasks.surface.task import Surface
from atomatic_wf.workflow.material import Material


def sheared(shear):
    """NiO, squeezed along the normal of its planes of parallel moments, in a frame of no symmetry."""
    turn, _ = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))
    gradient = np.eye(3) - shear * (1 - np.eye(3))
    return with_order(build("NiO"), "antiferromagnetic").structure.deformed(turn @ gradient)


@pytest.mark.parametrize("shear", [0.001, 0.008])
def test_its_faces_and_lattice_constant_are_the_cubes(shear):
    oxide = sheared(shear)
    assert space_group(oxide).number == 166
    faces = Surface.model_validate({}).faces_of(oxide)
    assert faces.usual() == ["111", "100", "110"] and not faces.alloy and not faces.doubts(["100"])
    bulk = faces.bulk("100")
    heights = np.unique(np.round(bulk.positions[:, 2] / (4.177 / 2), 1) % 1)
    assert heights.size == 1  # Ni and O share the planes, which are half a cube apart
    assert with_parent_lattice(Material(oxide), oxide)[1]["parent_lattice_A"] == approx([4.177] * 3, abs=2e-3)


def test_a_crystal_without_the_order_keeps_its_own_axes():
    oxide = sheared(0.008).replace(magmoms=None)
    assert "0001" in Surface.model_validate({}).faces_of(oxide).usual()
    assert not with_parent_lattice(Material(oxide), oxide)[1]


@pytest.mark.mlip
@pytest.mark.long
def test_its_elastic_constants_are_the_cubes(project):
    def constants(shear):
        flow = project.run("elastic", sheared(shear).to_atoms(), calculator="mlip", relax=False)
        output = flow["elastic"].output
        return output.get("parent_constants_GPa") or output["constants_GPa"]

    assert constants(0.002) == approx(constants(0), abs=3)
