import pytest

from holdoutguard import Unavailable
from holdoutguard_service.usecases import turns


@pytest.mark.parametrize("seconds", [0, 60])
def test_an_analysis_keeps_out_only_others_of_its_length(monkeypatch, seconds):
    monkeypatch.setattr(turns, "_PATIENCE_SECONDS", 0.01)

    with turns.turn(60), turns.turn(0), pytest.raises(Unavailable), turns.turn(seconds):
        pytest.fail("A third analysis started.")
    with turns.turn(seconds):
        pass
