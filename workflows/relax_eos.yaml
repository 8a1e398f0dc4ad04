# The equation of state of gold. Takes a second.
name: gold-eos
calculator: emt
steps:
  - {id: start, task: structure, formula: Au}
  - {id: relaxed, task: relax, structure: start}
  - {id: eos, task: eos, structure: relaxed}
