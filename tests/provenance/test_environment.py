import os

from evaldeco.provenance.environment import watching_variables


def test_a_read_that_outlasts_the_watching_still_gives_the_value(monkeypatch):
    monkeypatch.setenv("COLOUR", "red")
    with watching_variables(lambda name: None):
        read, list_names = os.environ.__getitem__, os.environ.__iter__
    assert read("COLOUR") == "red"
    assert "COLOUR" in list_names()
