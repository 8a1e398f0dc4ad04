# O and CO on each site of Pt(111), at a quarter of a monolayer. It takes some core-hours.
name: pt-111
calculator: {name: espresso, protocol: fast}
steps:
  - {task: structure, formula: Pt}
  - {task: relax, structure: structure}
  - {task: adsorption, structure: relax, miller: "111", adsorbate: [O, CO]}
