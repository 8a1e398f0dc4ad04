# The energy to dissolve one atom in copper, against both pure metals. The reaction relaxes each cell.
name: solutes-in-copper
calculator: emt
steps:
  - {id: copper, task: structure, formula: Cu}
  - {id: cube, task: conventional, structure: copper}
  - {id: host, task: supercell, structure: cube, repeat: [3, 3, 3]}
  - {id: doped, task: substitute, structure: host, element: [Ni, Ag, Au], sites: [0]}
  - {id: solution, task: reaction, reactants: host, products: doped}
