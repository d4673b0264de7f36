import pytest

from darapti.reporting.drawing import coloured


@pytest.mark.parametrize("count", [0, 7, 8, 40])
def test_no_two_runs_share_a_colour(count):
    assert len(set(coloured(range(count)).values())) == count
