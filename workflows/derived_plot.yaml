# The Cauchy pressure of two metals under compression. Then:
#   atomatic plot FLOW --x pressure_GPa --y cauchy --fit linear -o cauchy.png
name: cauchy-pressure
calculator: emt
steps:
  - {id: metals, task: structure, formula: [Cu, Ag]}
  - {id: relaxed, task: relax, structure: metals, pressure_GPa: {from: 0, to: 15, step: 5}}
  - {id: elastic, task: elastic, structure: relaxed}
  - {id: cauchy, task: calculate, expression: elastic.C12_GPa - elastic.C44_GPa}
