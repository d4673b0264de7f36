import sys
import time

from darapti.progress import progress


def test_a_bar_shows_before_a_slow_first_item_and_not_for_short_work(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress("Quick", 3) as bar:
        bar.update(3)
    assert capsys.readouterr().err == ""
    with progress("Slow", 3):
        shown, deadline = "", time.monotonic() + 30
        while "0/3" not in shown and time.monotonic() < deadline:
            time.sleep(0.1)
            shown += capsys.readouterr().err
    assert "Slow" in shown and "0/3" in shown
