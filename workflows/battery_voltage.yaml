# The mean voltage of LiFePO4 against lithium. The reaction adds the metal itself. Needs the mlip extra.
name: lifepo4-voltage
calculator: mlip
steps:
  - {id: full, task: structure, formula: LiFePO4}
  - {id: empty, task: remove, structure: full, element: Li}
  - {id: voltage, task: reaction, reactants: empty, products: full, per: Li}
