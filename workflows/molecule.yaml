# The bonds, frequencies and Gibbs energy of water, with a machine-learned potential.
name: water
calculator: sevennet
steps:
  - {task: structure, formula: water}
  - {task: relax, structure: structure}
  - {task: vibrations, structure: relax}
