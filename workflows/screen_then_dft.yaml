# Screen six metals with a potential, redo the two softest by DFT, and see how far the potential was off.
name: screen-then-dft
steps:
  - {id: metals, task: structure, formula: [Al, Ni, Cu, Pd, Ag, Au]}
  - {id: relaxed, task: relax, structure: metals, calculator: emt}
  - {id: screened, task: eos, structure: relaxed}
  - {id: softest, task: select, among: screened, lowest: bulk_modulus_GPa, count: 2}
  - {id: checked, task: eos, structure: softest, calculator: {name: dft, protocol: fast}}
  - {id: error, task: calculate, expression: screened.bulk_modulus_GPa / checked.bulk_modulus_GPa - 1, unit: "%"}
