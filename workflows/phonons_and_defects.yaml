# Phonons, vacancies, surfaces and the formation energy of ordered Cu3Au.
name: cu3au-properties
calculator: emt
steps:
  - {id: start, task: structure, formula: Cu3Au}
  - {id: relaxed, task: relax, structure: start}
  - {id: phonons, task: phonons, structure: relaxed}
  - {id: vacancy, task: vacancy, structure: relaxed}
  - {id: surface, task: surface, structure: relaxed, miller: ["111", "100"]}
  - {id: formation, task: formation_energy, structure: relaxed}
