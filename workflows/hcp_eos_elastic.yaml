# Two properties of one relaxed crystal. They run side by side, and their bulk moduli are compared.
name: hcp-copper
calculator: emt
steps:
  - {id: start, task: structure, formula: Cu, prototype: hcp}
  - {id: relaxed, task: relax, structure: start}
  - {id: eos, task: eos, structure: relaxed, form: vinet}
  - {id: stiffness, task: elastic, structure: relaxed}
