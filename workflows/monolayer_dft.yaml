# The stiffness and the bands of a single layer of MoS2.
name: mos2-layer
calculator: espresso
steps:
  - {task: structure, formula: MoS2, prototype: monolayer}
  - {task: relax, structure: structure}
  - {task: elastic_2d, structure: relax}
  - {task: bands, structure: relax}
