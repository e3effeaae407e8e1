import pytest

from holdoutguard import Unavailable
from holdoutguard_service.usecases import service


@pytest.mark.parametrize("seconds", [0, 60])
def test_an_analysis_keeps_out_only_others_of_its_length(monkeypatch, seconds):
    monkeypatch.setattr(service, "_PATIENCE_SECONDS", 0.01)

    with service.turn(60), service.turn(0), pytest.raises(Unavailable), service.turn(seconds):
        pytest.fail("A third analysis started.")
    with service.turn(seconds):
        pass
