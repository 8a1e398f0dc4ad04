"""The papers that the codes' authors ask to have cited: key → reference and DOI."""

CITATIONS = {
    "ase": (
        "A. Hjorth Larsen et al., J. Phys.: Condens. Matter 29, 273002 (2017)",
        "10.1088/1361-648X/aa680e",
    ),
    "emt": (
        "K. W. Jacobsen, P. Stoltze and J. K. Nørskov, Surf. Sci. 366, 394 (1996)",
        "10.1016/0039-6028(96)00816-3",
    ),
    "espresso": (
        "P. Giannozzi et al., J. Phys.: Condens. Matter 29, 465901 (2017)",
        "10.1088/1361-648X/aa8f79",
    ),
    "jobflow": ("A. S. Rosen et al., J. Open Source Softw. 9, 5995 (2024)", "10.21105/joss.05995"),
    "pbe": (
        "J. P. Perdew, K. Burke and M. Ernzerhof, Phys. Rev. Lett. 77, 3865 (1996)",
        "10.1103/PhysRevLett.77.3865",
    ),
    "phonopy": (
        "A. Togo, L. Chaput, T. Tadano and I. Tanaka, J. Phys.: Condens. Matter 35, 353001 (2023)",
        "10.1088/1361-648X/acd831",
    ),
    "seekpath": (
        "Y. Hinuma, G. Pizzi, Y. Kumagai, F. Oba and I. Tanaka, Comput. Mater. Sci. 128, 140 (2017)",
        "10.1016/j.commatsci.2016.10.015",
    ),
    "sevennet": (
        "Y. Park, J. Kim, S. Hwang and S. Han, J. Chem. Theory Comput. 20, 4857 (2024)",
        "10.1021/acs.jctc.4c00190",
    ),
    "spglib": (
        "A. Togo, K. Shinohara and I. Tanaka, Sci. Technol. Adv. Mater.: Methods 4, 2384822 (2024)",
        "10.1080/27660400.2024.2384822",
    ),
    "sssp": ("G. Prandini et al., npj Comput. Mater. 4, 72 (2018)", "10.1038/s41524-018-0127-2"),
}
