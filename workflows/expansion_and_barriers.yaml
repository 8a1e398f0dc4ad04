# Thermal expansion of aluminium, and the barrier of a vacancy's hop.
name: al-at-temperature
steps:
  - {task: structure, formula: Al}
  - {task: relax, structure: structure}
  - {task: qha, structure: relax}
  - {task: migration, structure: relax}
