# A machine-learned potential finds the geometry in seconds, and DFT finishes it. Needs the mlip extra.
name: silicon-prerelaxed
calculator: {name: espresso, protocol: fast}
steps:
  - {id: start, task: structure, formula: Si, a_A: 5.2}
  - {id: rough, task: relax, structure: start, calculator: sevennet}
  - {id: relaxed, task: relax, structure: rough}
