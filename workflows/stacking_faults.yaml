# The stacking faults of three fcc metals.
name: stacking-faults
steps:
  - {task: structure, formula: [Cu, Ni, Ag]}
  - {task: relax, structure: structure}
  - {task: stacking_fault, structure: relax}
