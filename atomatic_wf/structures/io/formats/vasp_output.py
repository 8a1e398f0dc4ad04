"""What VASP writes, besides CONTCAR."""

import re

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.value import Imported
from atomatic_wf.structures.io.formats.common import Choices, label_element, leading_floats
from atomatic_wf.structures.io.formats.through_ase import chosen_frame, frames_in, read_output, tidy


def read_xml(text: str, choices: Choices) -> Imported:
    """Read one ionic step of a vasprun.xml, by default the last."""
    if re.search("<!(DOCTYPE|ENTITY)", text):
        raise InputError("It declares XML entities, which VASP never writes.")
    bare = re.sub(r"\A\s*<\?xml[^>]*>", "", text).lstrip()  # its encoding has been undone
    imported = read_output(bare, "vasp-xml", choices, "</modeling>", r'name="ISPIN">\s*2')
    return _with_own_warnings(imported, text)


def read_outcar(text: str, choices: Choices) -> Imported:
    """Read one ionic step of an OUTCAR, and warn of a relaxation that did not converge."""
    imported = read_output(text.rstrip() + "\n", "vasp-out", choices, "General timing", r"ISPIN\s*=\s*2")
    if (
        re.search(r"IBRION\s*=\s*[123]\b", text)
        and "reached required accuracy" not in text
        and not re.search(r"NSW\s*=\s*0\b", text)
    ):
        imported.warnings.append("Its relaxation stopped before it converged.")
    return _with_own_warnings(imported, text)


def read_xdatcar(text: str, choices: Choices) -> Imported:
    """Read one frame of an XDATCAR, whose cell may change from frame to frame."""
    lines = tidy(text)
    starts = [n for n, line in enumerate(lines) if re.search(r"configuration\s*=", line, re.IGNORECASE)]
    if not starts or starts[0] < 6 or any(not lines[n].lower().startswith("direct") for n in starts):
        raise InputError(
            "It needs element names above their counts, and Direct coordinates. Give the CONTCAR."
        )
    header = lines[starts[0] - 6 : starts[0]]
    scale, count = leading_floats(header[0].split()), int(sum(leading_floats(header[-1].split())))
    if len(scale) != 1 or scale[0] <= 0:
        raise InputError("Its scale is not one positive number. Give the CONTCAR.")
    if len(lines) - starts[-1] - 1 != count:
        raise InputError(f"Its last frame does not hold {count} atoms. Is it cut off? Delete that frame.")
    blocks = []
    for previous, start in zip([-count - 1, *starts], starts, strict=False):
        header = lines[start - 6 : start] if start - previous > count + 1 else header  # the cell may change
        names = " ".join(label_element(word) or word for word in header[4].split())
        blocks += [
            "title",
            *header[:4],
            names,
            header[5],
            "Direct configuration= 1",
            *lines[start + 1 : start + 1 + count],
        ]
    return chosen_frame(frames_in("\n".join(blocks) + "\n", "vasp-xdatcar"), choices)


def _with_own_warnings(imported: Imported, text: str) -> Imported:
    if re.search(r'LNONCOLLINEAR"?\s*[=>]\s*T', text) and imported.structure.magmoms is None:
        imported.warnings.append("The run was non-collinear, and its moments were not kept.")
    return imported
