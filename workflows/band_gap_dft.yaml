# Silicon's bands and density of states, at PBE's own cell and at the measured one.
name: si-bands
calculator: espresso
steps:
  - {id: measured, task: structure, formula: Si, a_A: 5.431}
  - {id: relaxed, task: relax, structure: measured}
  - {id: bands_as_measured, task: bands, structure: measured}
  - {id: bands_relaxed, task: bands, structure: relaxed}
