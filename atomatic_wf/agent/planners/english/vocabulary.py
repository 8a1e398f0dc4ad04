"""The words of a request, besides the phrases of tasks and calculators.

Patterns are matched whole and in any case; a space also matches a hyphen.
"""

# What no task gives. Naming these keeps a near miss, such as the gap for a band offset, from being run.
NOT_COMPUTED = (
    r"band (?:offsets?|alignments?)|fermi surfaces?|exciton\w*"
    r"|mobilit(?:y|ies)|boiling(?: (?:points?|temperatures?))?"
    r"|(?:electrical )?(?:super)?conductivity|resistivity"
    r"|diffusi\w+|migration|dielectric (?:function|loss|strength|breakdown)|piezo\w+"
    r"|optical(?: (?:band ?)?gaps?)?|hardness|(?:yield|tensile) strength|toughness|dislocations?"
    r"|interstitials?|divacanc\w+|phase diagrams?|curie"
    r"|magneti[sz]ation|magnetic moments?|slabs?|thin films?"
    r"|viscosity|amorphous|nano\w+"
)
NOT_A_CRYSTAL = r"liquid|molten"
# What a document can say and a compact plan cannot.
NEEDS_DOCUMENT = (
    r"supercells?|dop(?:e|ed|ing|ants?)|substitut\w+|replac\w+|impurit\w+|clamped|unrelaxed|fixed|frozen"
    r"|(?:non ?|anti ?)?(?:ferro)?magnetic|vinet|murnaghan|polynomial|uniaxial|biaxial|strained|primitive"
    r"|conventional|hexagonal|tetragonal|orthorhombic|(?:high|low|finite|elevated) temperatures?"
    r"|(?:high|under|elevated|extreme|at|versus|vs|with|of) pressures?"
)
PARTS_OF_A_CRYSTAL = r"(?:atom|ion|sample|unit|single|site|bond|surface|system|compound|alloy|block)s?"

# Codes and methods that are named in requests, so that none of ours stands in for them.
OTHER_CALCULATORS = (
    r"vasp|lammps(?! (?:data|file))|abinit|castep|cp2k|siesta|wien2k|fhi aims|mace|chgnet|m3gnet|nequip"
    r"|m?eam|lennard jones|tersoff|reaxff|dftb|xtb|lda|hse(?:06)?|pbe0|r2scan|b3lyp|dft ?\+ ?u"
)
PBESOL = r"(?:(?:gpaw|dft)(?: with| using)? )?pbe ?sol(?: (?:with|in) gpaw)?"
# "Quickly" and "a quick one" are only politeness.
QUICK = r"(?:quick and dirty|quick|rough(?:ly)?|cheap(?:ly)?|ball ?park)(?: (?:number|guess|idea|answer))?"
PROTOCOL = (
    r"(fast|balanced|stringent)(?= (?:protocol|settings?|preset|accuracy|dft|espresso))"
    r"|(?:protocol|dft|espresso)[ =:,(]+(fast|balanced|stringent)|(stringent)"
)

_FILE_STEM = r"[\w./~+]+(?:-[\w./+]+)*(?:\(\w+\))?"
_POTENTIAL_ENDING = "eam|alloy|fs|setfl|cdeam|adp|meam|parameter|library|tersoff|sw"
POTENTIAL_FILE = rf"{_FILE_STEM}\.(?:{_POTENTIAL_ENDING})(?:\.\w+)*"
# A file of any name, where the words beside it say what it is.
_KIND_OF_POTENTIAL = r"(?:(?:eam|adp|meam|tersoff) )?potential(?: file)?"
_ANY_FILE = rf"(?P<name>{_FILE_STEM}\.[a-z]\w*)"
CALLED_A_POTENTIAL = (
    rf"{_KIND_OF_POTENTIAL}(?: in)? {_ANY_FILE}",
    rf"{_ANY_FILE} (?:as (?:the|an?) )?{_KIND_OF_POTENTIAL}",
)
# The files among LAMMPS's own that people know by name. The material's formula goes between the braces.
NAMED_POTENTIALS = {
    r"mishin(?:'s)?(?: eam)?": "{}_mishin1.eam.alloy",
    r"zhou(?:'s)?(?: eam)?": "{}_zhou.eam.alloy",
    r"mendelev(?:'s)?(?: eam)?": "{}_mm.eam.fs",
    r"foiles(?:'s?)?(?: eam)?": "{}_u3.eam",
    r"stillinger[ –]weber": "{}.sw",
    r"tersoff(?:'s)?": "{}.tersoff",
}
DISPERSION = r"(?:dft )?d3(\(bj\)| ?bj)?(?: (?:dispersion|correction)){0,2}"
_WITHOUT = r"(?:without|with no|no) (?:an? |any |the )?"
WITHOUT_DISPERSION = rf"{_WITHOUT}(?:{DISPERSION}|(?:dispersion|van der waals|vdw)(?: corrections?)?)"
WITHOUT_U = rf"{_WITHOUT}(?:hubbard(?: u)?|(?:dft ?)?\+ ?u|u)(?: corrections?)?"

SPELLED_PROTOTYPES = {
    r"monolayers?|single layers?": "monolayer",
    r"molecules?|molecular(?! dynamics)": "molecule",
    r"face cent(?:e?red) cubic": "fcc",
    r"body cent(?:e?red) cubic": "bcc",
    r"hexagonal close packed": "hcp",
    r"simple cubic": "sc",
    r"zinc ?blende?": "zincblende",
    r"diamond (?:cubic|structure|lattice|prototype|phase)": "diamond",
}
ANIONS = {
    "oxide": "O", "nitride": "N", "carbide": "C", "boride": "B", "hydride": "H", "fluoride": "F",
    "chloride": "Cl", "bromide": "Br", "iodide": "I", "sulfide": "S", "sulphide": "S", "selenide": "Se",
    "telluride": "Te", "phosphide": "P", "arsenide": "As", "antimonide": "Sb", "silicide": "Si",
    "germanide": "Ge", "aluminide": "Al",
}  # fmt: skip
# English words, symbols and acronyms that also spell a formula. They count only where a material must stand.
LOOKALIKES = frozenset(
    "I In As At Be He No Am Es Ho La Re Pa Pm Er Md Mt Hs Ts Po B C F H K N O P S U V W Y".split()  # noqa: SIM905
)
IDIOMS = r"gold standard|silver bullet|iron out|diamond anvil|(?:that|this|it|would|can) lead to"
ACRONYMS = r"cifs?|csv|ok|us|cpus?|gpus?|hpc|phd|fyi|scf|soc|sssp|[bvecp]0|b1|b'"

POLITENESS = (
    r"(?:many )?thanks(?: a lot| so much| in advance)?|thank you(?: very much| so much)?|much appreciated"
    r"|good (?:morning|afternoon|evening|day)|(?:best|kind) regards|hi there|hey there|(?:would|do) you mind"
    r"|if (?:you (?:can|could|don't mind|would|have (?:the )?time)|possible|that'?s ok(?:ay)?)|be so kind as"
    r"|(?:when|whenever) you (?:can|get a chance|have (?:a|the) (?:moment|minute|time))|sorry to bother you"
    r"|i(?: was|'m| am)(?: just)? (?:wondering|curious)(?: if| whether)?|i wonder(?: if| whether)?|no rush"
    r"|(?:a )?quick (?:one|question)|real quick|as soon as possible|happen to|excuse me|a favou?r|dig up"
    r"|(?:it|that) would be (?:great|nice|helpful)(?: if)?|i(?:'d| would) appreciate(?: it if)?"
    r"|for (?:my|our|a) (?:paper|thesis|talk|project|class)|(?:is|will be|would be) (?:fine|enough)|will do"
)
# They make sense only with two things or more.
COMPARATIVES = r"(?:high|low|larg|small|great|bigg|long|short)e(?:r|st)|than|rank(?:ed|ing)?|between|among"
COMPARES = rf"\b({COMPARATIVES}|which|compar\w+|vs|versus|(stiff|soft|dens)e(r|st))\b"
AGAINST_PRESSURE = r"\b(against|versus|vs\.?|functions? of) (\w+ )?pressure"
WITH_EXPERIMENT = (
    r"(?:compar\w+ (?:(?:it|that|this|them) )?(?:with|to|against)|vs\.?|versus|against) (?:the )?"
    r"(?:experiments?|measurements?|(?:experimental|measured)(?: values?| data)?)"
)
UNRELAXED = r"(?:don'?t|do not|without|no) relax(?:ing|ation)?|as (?:given|it is|is)"
AT_LATTICE_CONSTANT = (
    r"(?:at|with|for) (?:(?:a|the|its) )?(?:(?:measured|experimental) )?"
    r"(?:lattice (?:constant|parameter) (?:of |(?:a ?)?= ?)?|a ?= ?)(\d+(?:\.\d+)?) ?(?:Å|A|angstroms?)"
)

NEGATION = r"(?:not|no|never|without|instead of|rather than|except(?: for)?|skip|don'?t|do not)"
REFERS_BACK = (
    r"\b(same|again|repeat|redo|rerun|too|also|as well|instead|likewise|now|next|then|it|its|that|them|their"
    r"|those|both|(what|how) about|yes|go ahead|proceed|continue|retry)\b|^\W*(and|but|only|just)\b"
)
# A follow-up that names nothing, and yet changes or confirms the work: "take the second block".
ADJUSTS = (
    r"\d|\b(use|using|with|without|take|try|make|more|fewer|first|second|last|ok|okay|sure|please|run)\b"
)

# Words that add nothing to what is computed.
FILLER = frozenset(
    """
    a about actually again ahead all also an analysis and angstrom angstroms are as asap at background both
    briefly bulk but by calculate calculated calculating calculation calculations calculator can cell chart
    check cheers code compare compared comparison compute computed computing could create crystal
    crystalline crystals curve curves data dear determine did display do does done draw each elemental
    estimate ev evaluate export fetch figure file files find finished fit flow flows for from full generate
    geometry get getting give giving go gpa graph has have hello help hey hi how i i'd i'll i'm id in
    instead interested into is it its job jobs just kick kindly know lattice launch let's lets level like
    likewise list look love make material materials me metal metallic method model my need next now obtain
    of off ok okay on only or out perform phase picture please plot plots plotted pls plz possibly potential
    predict print produce protocol prototype provide pure queue quickly redo repeat report rerun result
    results return run same save see set settings should show simply simulate solid start starting state
    status stored structure structures submit table tell thank thanks that the their them then these thing
    this those thx thz to too under up us use using value values versus via visualise visualize vs wait want
    was we we'd well were what what's whats which will with work workflow workflows would write you å
    """.split()  # noqa: SIM905
)
