# Born charges of rock salt, and its phonons with LO–TO splitting, which reuse them.
name: nacl-response
calculator: espresso
steps:
  - {task: structure, formula: NaCl}
  - {task: relax, structure: structure}
  - {task: dielectric, structure: relax}
  - {task: phonons, structure: relax}
