# Three random orderings of Cu3Au in a cell of twelve atoms.
name: cu-au-orderings
calculator: emt
steps:
  - {id: copper, task: structure, formula: Cu}
  - {id: cell, task: supercell, structure: copper, repeat: [3, 2, 2]}
  - {id: alloy, task: substitute, structure: cell, element: Au, fraction: 0.25, seed: [1, 2, 3]}
  - {id: relaxed, task: relax, structure: alloy}
  - {id: eos, task: eos, structure: relaxed}
