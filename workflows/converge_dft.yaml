# Find the cutoff and mesh that the pressure needs; the later steps then use them.
name: silicon-converged
calculator: {name: espresso, protocol: fast}
steps:
  - {id: start, task: structure, formula: Si}
  - {id: settings, task: converge, structure: start, quantity: pressure, tolerance: 0.1}
  - {id: relaxed, task: relax, structure: settings}
