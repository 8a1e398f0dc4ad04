# Diffusion in liquid copper at two temperatures, with a potential that comes with LAMMPS.
name: liquid-copper
calculator: {name: lammps, potential: Cu_mishin1.eam.alloy}
steps:
  - {task: structure, formula: Cu}
  - {task: relax, structure: structure}
  - {task: md, structure: relax, from_melt: true, temperature_K: [1400, 1700], time_ps: 20}
