# The gap and the moments of antiferromagnetic NiO at its measured cell, without and with a Hubbard U.
name: nio-gap
calculator: [espresso, {name: espresso, hubbard_U_eV: {Ni-3d: 6}}]
steps:
  - {task: structure, formula: NiO, a_A: 4.17, magnetic_order: antiferromagnetic}
  - {task: bands, structure: structure}
