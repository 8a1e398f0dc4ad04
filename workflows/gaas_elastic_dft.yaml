# DFT with Quantum ESPRESSO, which is installed on first need. Takes some minutes.
name: gaas-elastic
calculator: {name: espresso, protocol: balanced}
steps:
  - {id: start, task: structure, formula: GaAs}
  - {id: relaxed, task: relax, structure: start}
  - {id: stiffness, task: elastic, structure: relaxed}
