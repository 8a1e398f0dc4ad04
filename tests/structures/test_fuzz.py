from benchmarks.fuzz_structures import fuzz


def test_damaged_files_give_results_or_refusals():
    outcomes, faults = fuzz(cases=400, seed=0)
    assert faults == []
    assert outcomes["read"] > 50 and outcomes["refused"] > 50
