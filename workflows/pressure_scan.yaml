# A range: every later step runs once for each pressure.
name: copper-under-pressure
calculator: emt
steps:
  - {id: start, task: structure, formula: Cu}
  - {id: relaxed, task: relax, structure: start, pressure_GPa: {from: 0, to: 50, step: 10}}
  - {id: stiffness, task: elastic, structure: relaxed}
