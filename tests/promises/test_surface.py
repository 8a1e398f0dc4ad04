from pathlib import Path

from tests.promises.surface import surface


def test_all_that_was_released_is_still_there(tmp_path):
    released = {
        line for path in Path(__file__).parent.glob("surface-*.txt") for line in path.read_text().splitlines()
    }
    assert released and sorted(released - surface(tmp_path)) == []
