"""The flows of the engine's benchmarks. Workers import their jobs from here."""

from jobflow import Flow, Job, Response, job

from atomatic_wf.engine.context import current_attempt


@job
def add(x: int, y: int) -> int:
    return x + y


def chain(length: int) -> Flow:
    jobs = [add(0, 1)]
    while len(jobs) < length:
        jobs.append(add(jobs[-1].output, 1))
    return Flow([*jobs])


def fan(width: int) -> Flow:
    first = add(0, 1)
    return Flow([first, *(add(first.output, number) for number in range(width - 1))])


@job(metadata={"atomatic": {"version": "1", "max_cores": 2}})
def external_square(x: int) -> dict[str, int]:
    attempt = current_attempt()
    with attempt.scratch() as folder:
        # The sleep stands for a rank that would run on for ever if nobody ended it.
        script = f"sleep 1000 & sleep 0.02; echo $(({x} * {x}))"
        attempt.run(["/bin/sh", "-c", script], cwd=folder, stdout=folder / "out")
        return {"square": int((folder / "out").read_text())}


@job(metadata={"atomatic": {"version": "1"}})
def square(x: int) -> dict[str, int]:
    return {"square": x * x}


@job
def scan(start: int, rounds: int, found: list[int]) -> Response:
    if not rounds:
        return Response(sum(found))
    squares: list[Job] = [external_square(start % 50), *(square(start % 50 + step) for step in range(3))]
    rest = scan(start + 2, rounds - 1, [*found, *(one.output["square"] for one in squares)])
    return Response(replace=Flow([*squares, rest], output=rest.output))


def study() -> Flow:
    """Branching steps with rounds of replacements, reuse, and external programs."""
    first = scan(1, 1, [])
    left, right = scan(first.output, 2, []), scan(first.output, 1, [7])
    return Flow([first, left, right, add(left.output, right.output)])
