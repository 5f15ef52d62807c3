import io
import os
import sys
import zipfile

import numpy as np
import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from buffers import Episode, Outcome
from buffers.episode import pack, unpack
from meta_agent.data.formats import checks
from meta_agent.data.formats.checks import MAX_ROWS, DataError, Widths
from meta_agent.data.formats.tutorial import read_tutorial, write_tutorial
from meta_agent.processes import free_memory

WIDTHS = Widths(59, 9)
TARGETS = {"slide cabinet": (0.37,), "microwave": (-0.75,)}
MICROWAVE = np.array([31]), TARGETS["microwave"]
reusing_the_file = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def walks(plan):
    """Episodes that each start near zero and drift away; their values are exact in float16."""
    rng, episodes = np.random.default_rng(0), []
    for length, success in plan:
        seen = np.cumsum(rng.integers(1, 30, (length + 1, 59)), axis=0) / 256
        outcome = Outcome.SUCCESS if success else Outcome.TIMEOUT
        episodes.append(
            Episode("microwave", seen, rng.integers(-8, 9, (length, 9)) / 8, outcome, success)
        )
    return episodes


EPISODES = walks([(4, True), (3, False), (1, True)])


@pytest.fixture
def path(tmp_path):
    write_tutorial(tmp_path / "memory.npz", EPISODES, *MICROWAVE)
    return tmp_path / "memory.npz"


def unnamed(path):
    """Its arrays as the tutorials' own programs write them, without the goal's name."""
    return {name: array for name, array in np.load(path).items() if name != "goal"}


def assert_holds(path, expected):
    found = read_tutorial(path, WIDTHS, TARGETS)
    assert {episode.goal for episode in found} == {"microwave"}
    np.testing.assert_equal(pack(found), pack(expected))


def test_it_writes_the_tutorial_layout(path):
    arrays, seen = dict(np.load(path)), EPISODES[0].observations
    assert arrays["reward"].tolist() == [0, 0, 0, 1, 0, 0, 0, 1]
    assert arrays["done"].tolist() == [True] * 3 + [False] + [True] * 3 + [False]
    assert arrays["state"][0].tolist() == [*seen[0], seen[0, 31], -0.75]
    assert arrays["next_state"][0].tolist() == [*seen[1], seen[1, 31], -0.75]
    assert arrays["action"].shape == (8, 9)


def test_a_file_names_its_goal_so_that_two_may_share_a_target(path):
    found = read_tutorial(path, WIDTHS, {"open_microwave": (-0.75,)} | TARGETS)
    assert {episode.goal for episode in found} == {"microwave"}


def test_episodes_survive_packing():
    np.testing.assert_equal(
        list(map(vars, unpack("microwave", pack(EPISODES)))), list(map(vars, EPISODES))
    )


@reusing_the_file
@given(
    plan=st.lists(st.tuples(st.integers(1, 8), st.booleans()), min_size=1, max_size=5),
    forms=st.sets(st.sampled_from(["aliases", "terminal", "columns", "stale", "padded", "zipped"])),
    width=st.sampled_from([np.float16, np.float32, np.float64]),
)
def test_every_form_gives_the_same_episodes_and_can_be_appended_to(path, plan, forms, width):
    episodes = walks(plan)
    write_tutorial(path, episodes, *MICROWAVE)
    arrays = {name: array.astype(width) for name, array in unnamed(path).items()}
    if "terminal" in forms:
        arrays["done"] = arrays["done"] == 0
    if "stale" in forms:
        lengths = [length for length, _ in plan]
        arrays["state"] = arrays["state"][np.repeat(np.cumsum([0, *lengths[:-1]]), lengths)]
    if "padded" in forms:
        arrays = {name: np.concatenate((a, np.zeros_like(a))) for name, a in arrays.items()}
    if "columns" in forms:
        arrays = {name: array[:, None] for name, array in arrays.items()}
    if "aliases" in forms:
        aliases = {"next_state": "state_", "action": "actions", "reward": "rewards"}
        arrays = {aliases.get(name, name): array for name, array in arrays.items()}
    (np.savez_compressed if "zipped" in forms else np.savez)(path, note=np.array("mine"), **arrays)
    assert_holds(path, episodes)

    extra = walks([(9, False), (2, True)])[1:]
    write_tutorial(path, extra, *MICROWAVE, append=True)
    assert_holds(path, episodes + extra)
    after = dict(np.load(path))
    assert after.pop("note") == "mine"
    assert {name: a.dtype for name, a in after.items()} == {
        name: a.dtype for name, a in arrays.items()
    }
    assert bool(after["done"][-1].item()) == ("terminal" in forms)


def test_appended_episodes_dont_take_their_log_probabilities_from_the_padding(path):
    arrays = dict(np.load(path)) | {"log_prob": np.full(8, -1.5)}
    np.savez(
        path,
        **{name: np.concatenate((a, np.zeros_like(a))) for name, a in arrays.items() if a.ndim},
    )
    write_tutorial(path, EPISODES[:1], *MICROWAVE, append=True)
    *old, new = read_tutorial(path, WIDTHS, TARGETS)
    assert len(old) == 3 and all((episode.log_probs == -1.5).all() for episode in old)
    assert new.log_probs is None


def test_stale_states_from_one_seed_are_still_told_apart(path):
    (episode,) = walks([(8, False)])
    write_tutorial(path, [episode] * 2, *MICROWAVE)
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {"state": arrays["state"][[0] * 16]})
    assert_holds(path, [episode] * 2)


def test_a_failed_append_leaves_the_file_as_it_was(path, monkeypatch, contents):
    def full(_):
        raise OSError("No space left on device")

    before = contents(path.parent)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_tutorial(path, EPISODES, *MICROWAVE, append=True)
    assert contents(path.parent) == before


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a: a.pop("action"), "no array 'action'"),
        (lambda a: a.update(action=a["action"][:, :7]), r"action has shape \(8, 7\)"),
        (lambda a: a.update(reward=a["reward"][:5]), r"reward has shape \(5,\), but state"),
        (lambda a: a["state"].__setitem__((5, 2), np.nan), "state has a NaN.*row 5"),
        (lambda a: a.update(reward=np.array([Trap()] * 8)), "reward is pickled"),
        (lambda a: a.update(reward=np.array(["one"] * 8)), "reward holds <U3"),
        (lambda a: a["state"].__setitem__((slice(None), -1), 5), "one goal's target"),
        (lambda a: a.update({name: array[:0] for name, array in a.items()}), "holds no steps"),
        (lambda a: a.update(state=a["state"][:, :60]), "relay-policy-learning.*minari download"),
        (lambda a: a.update(observations=a.pop("state")[:, :60]), "observations.*relay-policy"),
    ],
)
def test_a_wrong_file_is_explained(path, change, cause):
    arrays = unnamed(path)
    change(arrays)
    np.savez(path, **arrays)
    with pytest.raises(DataError, match=f"memory.npz.*{cause}"):
        read_tutorial(path, WIDTHS, TARGETS)


def header(*shape):
    content = io.BytesIO()
    facts = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(content, facts)
    return content.getvalue()


def write_headers(path, rows, method=zipfile.ZIP_STORED, claimed=None):
    """A file with few values. Its zip index may claim that each array has so many bytes."""
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, width in {"state": 61, "next_state": 61, "action": 9, "reward": 1}.items():
            archive.writestr(f"{name}.npy", header(rows, width) + bytes(2**15))
        for entry in archive.infolist() if claimed else []:
            entry.file_size = claimed


def test_too_many_declared_rows_are_refused_from_the_header_alone(path):
    write_headers(path, MAX_ROWS + 1)
    with pytest.raises(DataError, match="state declares 10,000,001 rows; the limit"):
        read_tutorial(path, WIDTHS, TARGETS)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("claimed", [None, 10**10])
def test_a_file_that_declares_more_than_it_holds_is_not_loaded(path, monkeypatch, method, claimed):
    write_headers(path, MAX_ROWS, method, claimed)
    monkeypatch.setattr(np.lib.format, "read_array", pytest.fail)
    with pytest.raises(DataError, match=r"state declares shape \(10000000, 61\), more than it"):
        read_tutorial(path, WIDTHS, TARGETS)


@pytest.mark.parametrize("key", ["log_prob", "note"])
def test_other_arrays_are_checked_before_they_are_loaded_too(path, key):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(f"{key}.npy", header(10**12))
    with pytest.raises(DataError, match=f"{key} declares shape"):
        read_tutorial(path, WIDTHS, TARGETS)
        write_tutorial(path, EPISODES, *MICROWAVE, append=True)


def test_a_file_that_cannot_fit_into_memory_is_not_loaded(path, monkeypatch):
    monkeypatch.setattr(checks, "free_memory", lambda: 4000)
    monkeypatch.setattr(np.lib.format, "read_array", pytest.fail)
    with pytest.raises(DataError, match=r"memory.npz needs about .* GB of memory"):
        read_tutorial(path, WIDTHS, TARGETS)


@pytest.mark.skipif(sys.platform != "linux", reason="psutil reads this limit on Linux")
def test_a_limit_on_the_address_space_counts_as_memory(monkeypatch):
    limit = psutil.Process().memory_info().vms + 10**8
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (limit, limit))
    assert 0 < free_memory() < 2 * 10**8


@reusing_the_file
@given(place=st.floats(0, 1, exclude_max=True), truncate=st.booleans())
def test_damage_anywhere_is_refused_or_harmless(path, place, truncate):
    write_tutorial(path, EPISODES, *MICROWAVE)
    content = bytearray(path.read_bytes())
    at = int(place * len(content))
    content[at] ^= 0xFF
    path.write_bytes(content[:at] if truncate else content)
    try:
        assert_holds(path, EPISODES)
    except DataError as error:
        assert "memory.npz" in str(error)
    else:
        assert not truncate
