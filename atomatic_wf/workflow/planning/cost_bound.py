"""The most that a step can cost, while it is not known which branches will be chosen.

Before the flow runs, such a step is tried on every branch that might be chosen. Each of those trials carries
its guesses, and only so many guesses about one choice can come true.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from atomatic_wf.workflow.planning.planned import PlannedStep


def largest_possible(branches: Sequence[PlannedStep]) -> list[PlannedStep]:
    """Return the branches that remain if every choice falls on its largest cells."""
    kept = set(worst_case(branches, _electrons))
    return [branch for branch in branches if branch in kept]


def most_at_once(branches: Sequence[PlannedStep]) -> int:
    """Return how many of the branches can exist together."""
    return len(worst_case(branches, lambda branch: 1))


def worst_case(
    trials: Sequence[PlannedStep], weight: Callable[[PlannedStep], float], depth: int = 0
) -> list[PlannedStep]:
    """Return those trials that can all come true together, and weigh the most."""
    certain = [trial for trial in trials if len(trial.guesses) == depth]
    by_choice: dict[PlannedStep, dict[int, list[PlannedStep]]] = defaultdict(lambda: defaultdict(list))
    most_chosen = {}
    for trial in trials:
        if len(trial.guesses) > depth:
            guess = trial.guesses[depth]
            by_choice[guess.choice][guess.option].append(trial)
            most_chosen[guess.choice] = guess.most_chosen

    for choice, options in by_choice.items():
        outcomes = [worst_case(own, weight, depth + 1) for own in options.values()]
        outcomes.sort(key=lambda outcome: (sum(map(weight, outcome)), len(outcome)), reverse=True)
        for outcome in outcomes[: most_chosen[choice]]:
            certain += outcome
    return certain


def _electrons(branch: PlannedStep) -> float:
    return float(branch.atoms.numbers.sum()) if branch.atoms else 0.0
