import json

from meta_agent import evaluate, load_policy


def test_a_seeded_run_learns_the_microwave_and_practice_makes_it_quicker(launch, brigade, tmp_path):
    run = tmp_path / "run"
    process = launch(
        "train", "--goals", "microwave", "--steps", 0, "--test-episodes", 0, "--run-dir", run
    )
    output, error = process.communicate()
    assert (process.returncode, error) == (0, "")
    assert "brigade test" in output and "tensorboard --logdir" in output
    imitated = evaluate(load_policy(run), ["microwave"], episodes=10)

    assert brigade("train", "--resume", "--run-dir", run, "--steps", 10_000)[0] == 0
    figures = json.loads(brigade("test", run, "--json")[1])
    assert (figures["kitchen"], figures["episodes"]) == ("stock kitchen", 20)
    assert figures["held"] >= 0.95
    assert figures["steps"] <= 0.85 * imitated.steps
