"""The sizes of cations, which only ever decide which of two is the larger."""

# By charge, in Å and among six neighbours, after R. D. Shannon, Acta Cryst. A 32, 751 (1976). He gives none
# for Sn²⁺ and In⁺, whose values here are rough.
_BY_CHARGE = {
    1: "Li .76, Na 1.02, K 1.38, Rb 1.52, Cs 1.67, Cu .77, Ag 1.15, Au 1.37, In 1.3, Tl 1.50",
    2: """Be .45, Mg .72, Ca 1.00, Sr 1.18, Ba 1.35, V .79, Cr .80, Mn .83, Fe .78, Co .745, Ni .69, Cu .73,
        Zn .74, Ge .73, Pd .86, Cd .95, Sn 1.1, Eu 1.17, Yb 1.02, Hg 1.02, Pb 1.19""",
    3: """B .27, Al .535, Sc .745, Ti .67, V .64, Cr .615, Mn .645, Fe .645, Co .61, Ni .60, Cu .54, Ga .62,
        As .58, Y .90, Ru .68, Rh .665, In .80, Sb .76, La 1.03, Ce 1.01, Pr .99, Nd .98, Pm .97, Sm .96,
        Eu .95, Gd .94, Tb .92, Dy .91, Ho .90, Er .89, Tm .88, Yb .87, Lu .86, Au .85, Tl .885, Bi 1.03,
        Ac 1.12, Pu 1.00""",
    4: """C .16, Si .40, Ti .605, V .58, Cr .55, Mn .53, Fe .585, Co .53, Ge .53, Se .50, Zr .72, Nb .68,
        Mo .65, Tc .645, Ru .62, Rh .60, Pd .615, Sn .69, Te .97, Ce .87, Pr .85, Tb .76, Hf .71, W .66,
        Re .63, Os .63, Ir .625, Pt .625, Pb .775, Th .94, Pa .90, U .89, Np .87, Pu .86""",
    5: "P .38, V .54, As .46, Nb .64, Mo .61, Sb .60, I .95, Ta .64, W .62, Re .58, Os .575, U .76",
    6: "S .29, Se .42, Mo .59, Te .56, W .60, Re .55, U .73",
}


def cation_radii(symbol: str) -> dict[int, float]:
    """Return an element's radius in Å for each of its usual positive charges, the lowest charge first."""
    radii = {}
    for charge, entries in _BY_CHARGE.items():
        for element, radius in map(str.split, entries.split(",")):
            if element == symbol:
                radii[charge] = float(radius)
    return radii
