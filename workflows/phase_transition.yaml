# The pressure at which silicon turns from diamond into beta-tin, by DFT.
name: si-transition
calculator: {name: espresso, protocol: fast}
steps:
  - {task: structure, formula: Si, prototype: [diamond, beta-tin]}
  - {task: relax, structure: structure}
  - {task: phases, candidates: relax}
