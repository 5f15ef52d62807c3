from meta_agent import console


def test_long_work_says_how_far_it_has_come_and_short_work_says_nothing(capsys, monkeypatch):
    assert list(console.tracked("abc", "letters")) == ["a", "b", "c"]
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(console, "QUIET_SECONDS", -1.0)
    assert list(console.tracked(iter("ab"), "letters", 2)) == ["a", "b"]
    assert capsys.readouterr() == ("", "letters: 0 of 2\nletters: 1 of 2\n")


def test_demonstrating_and_imitating_show_their_share(brigade, tiny_flags, here, monkeypatch):
    monkeypatch.setattr("meta_agent.training.callbacks.QUIET_SECONDS", -1.0)
    out = brigade("train", "--goals", "microwave", "light_switch", *tiny_flags, "--steps", 0)[1]
    assert "demonstrating: 25%" in out and "imitating: 50%" in out and "imitating: 100%" in out
