# Requests for evaluate.py. A language model wrote them and labelled them.
#
# say:     the request, or a list of turns, of which the last is judged
# expect:  each result that must be computed, as "FORMULA TASK [CALCULATOR] [PRESSURE]"; the calculator is emt
#          and the pressure 0 GPa unless given; "eos|elastic" accepts either. An empty list: submit nothing.
# holds:   text that the submitted document must hold
# answer:  a pattern that the answer must match
# {job} is a relaxed Pt at hand. The working folder holds alloy.cif (Cu3Au), POSCAR (Ni) and runs/pd.xyz (Pd).
#
# The prompt and the vocabulary were tuned on `development`. Do not tune on `held_out`: when one of its
# failures is fixed, move that case up and write a new one.

development:
  - {say: Plot the equation of state of gold, expect: [Au eos], answer: '4\.056[\s\S]*\.png|\.png[\s\S]*4\.056'}
  - {say: Submit an elastic DFT workflow for GaAs., expect: [GaAs elastic espresso]}
  - {say: bulk modulus and phonons of Ni, expect: [Ni eos|elastic, Ni phonons]}
  - {say: "Lattice constants of Cu, Ag and Au at 10 GPa", expect: [Cu relax 10, Ag relax 10, Au relax 10]}
  - {say: Optimise the geometry of alloy.cif, expect: [Cu3Au relax], holds: alloy.cif}
  - {say: "Is bcc copper mechanically stable?", expect: [Cu elastic], holds: bcc}
  - {say: "What is the space group of POSCAR?", expect: [Ni structure]}
  - {say: [EOS of copper at 5 GPa, now the same for silver], expect: [Ag eos 5]}
  - {say: [Elastic constants of copper, "what was C44?"], expect: [], answer: '89\.9'}
  - {say: "How hard is it to squeeze silver?", expect: [Ag eos|elastic]}
  - {say: "How big is the unit cell of nickel?", expect: [Ni relax]}
  - {say: "What does it cost to pull one atom out of aluminium?", expect: [Al vacancy]}
  - {say: Show how the atoms in platinum vibrate, expect: [Pt phonons]}
  - {say: "How much energy to split a copper crystal in two?", expect: [Cu surface]}
  - {say: "Would mixing the elements into Cu3Au release energy?", expect: [Cu3Au formation_energy]}
  - {say: My boss needs C11 and C12 for Al by tomorrow, expect: [Al elastic]}
  - {say: "I need the equation of state of palladium and how its atoms vibrate", expect: [Pd eos, Pd phonons]}
  - {say: Tell me a joke, expect: []}
  - {say: "How hard is it to mine gold?", expect: []}
  - {say: "Why does the surface of silver tarnish?", expect: []}
  - {say: "Explain what a phonon is, using silicon as an example", expect: []}
  - {say: "Can I stretch a gold ring to a bigger size?", expect: []}
  - {say: How do I clean the surface of a copper roof, expect: []}
  - {say: "Which country has the largest nickel reserves?", expect: []}
  - {say: Equation of state of gold with VASP, expect: []}

held_out:
  - {say: "What is the bulk modulus of platinum?", expect: [Pt eos|elastic]}
  - {say: elastic tensor of aluminium please, expect: [Al elastic]}
  - {say: Relax silicon carbide with Quantum Espresso, expect: [SiC relax espresso]}
  - {say: Compare the shear modulus of nickel and palladium, expect: [Ni elastic, Pd elastic]}
  - {say: Phonon dispersion of Ag, expect: [Ag phonons]}
  - {say: "Vacancy formation energy in copper?", expect: [Cu vacancy]}
  - {say: Surface energy of Au(111), expect: [Au surface], holds: "111"}
  - {say: Formation energy of NiAl with EMT, expect: [NiAl formation_energy]}
  - {say: EOS and elastic constants of runs/pd.xyz, expect: [Pd eos, Pd elastic], holds: pd.xyz}
  - {say: Elastic constants of hcp nickel, expect: [Ni elastic], holds: hcp}
  - {say: "Volume per atom of Al at 0, 10 and 20 GPa", expect: [Al relax 0, Al relax 10, Al relax 20]}
  - {say: Submit a DFT phonon calculation for MgO, expect: [MgO phonons espresso]}
  - {say: "Compute Poisson's ratio starting from job {job}", expect: [Pt elastic], holds: "{job}"}
  - {say: "Young's modulus of copper under 50 kbar", expect: [Cu elastic 5]}
  - {say: [Lattice parameter of palladium, "and its elastic constants?"], expect: [Pd elastic]}
  - {say: [Relax gold, do that again at 20 GPa], expect: [Au relax 20]}
  - {say: [Bulk modulus of aluminium, "what about DFT?"], expect: [Al eos|elastic espresso]}
  - {say: "Which is stiffer, gold or platinum?", expect: [Au elastic, Pt elastic]}
  - {say: "How compressible is nickel?", expect: [Ni eos|elastic]}
  - {say: "I'm writing a paper and could use the lattice constant of silver", expect: [Ag relax]}
  - {say: "What's the spacing between neighbouring atoms in gold?", expect: [Au relax]}
  - {say: Trace how the energy of copper changes as its volume is varied, expect: [Cu eos]}
  - {say: "How well does palladium resist shearing?", expect: [Pd elastic]}
  - {say: "Does aluminium have any imaginary modes?", expect: [Al phonons]}
  - {say: "If a lattice site in platinum is left empty, what is the energy penalty?", expect: [Pt vacancy]}
  - {say: Work out the cleavage energy of nickel, expect: [Ni surface]}
  - {say: "Is CuAu energetically favourable compared to the separate metals?", expect: [CuAu formation_energy]}
  - {say: Let the atoms in alloy.cif settle into their equilibrium positions, expect: [Cu3Au relax], holds: alloy.cif}
  - {say: "hey, quick one: phonons for copper, cheers", expect: [Cu phonons]}
  - {say: "Could you dig up the stress-strain response of silver at 2 GPa?", expect: [Ag elastic 2]}
  - {say: "How much would gold give way at the bottom of the ocean?", expect: [Au eos|elastic]}
  - {say: [Elastic constants of gold, "Nice. Have a go at nickel next"], expect: [Ni elastic]}
  - {say: Compute an equation of state, expect: []}
  - {say: "What is the band gap of silicon?", expect: []}
  - {say: "Who first isolated aluminium?", expect: []}
  - {say: "Is it safe to cut food with a silver knife?", expect: []}
  - {say: Elastic constants of copper at 600 K, expect: []}
  - {say: "How large is the world market for platinum?", expect: []}
  - {say: Bulk modulus of unobtainium, expect: []}
  - {say: [Relax nickel, "Thanks, have a good weekend"], expect: []}
