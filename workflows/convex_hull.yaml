# The Cu–Au hull, from every ordering of the cubic cell. EMT is quick, but only DFT gives numbers to publish.
name: cu-au-hull
calculator: emt
steps:
  - {task: structure, formula: Cu}
  - {task: conventional, structure: structure}
  - {task: orderings, structure: conventional, elements: [Au]}
  - {task: relax, structure: orderings}
  - {task: hull, candidates: relax}
