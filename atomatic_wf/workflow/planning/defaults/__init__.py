"""What is chosen where a document names nothing: the calculator, its settings and the magnetic order."""
