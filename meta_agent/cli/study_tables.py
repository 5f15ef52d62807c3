"""Studies' results as tables."""

from typing import Any

from meta_agent.cli.tables import new_table, print_whole
from meta_agent.studies.sweep.ranking import heading
from meta_agent.viewing.table_files import as_text


def print_sweep(results: dict[str, Any], trials: list[dict[str, Any]]) -> None:
    """A row for each combination, best first; then the failures. `trials` are their results."""
    if ranking := results["ranking"]:
        names = list(ranking[0]["settings"])
        starts = list(dict.fromkeys(name for row in ranking for name in row["starts"]))
        columns = ("seeds", "success", "95% interval", *starts, "steps")
        table = new_table("", *map(heading, names), *columns)
        for place, row in enumerate(ranking, 1):
            table.add_row(
                str(place),
                *(as_text(row["settings"][name]) for name in names),
                str(row["seeds"]),
                f"{row['success']:.1%}",
                "{:.0%} to {:.0%}".format(*row["interval"]) if row["interval"] else "-",
                *(
                    f"{row['starts'][name]:.0%}" if name in row["starts"] else "-"
                    for name in starts
                ),
                f"{row['steps']:g}" if row["steps"] else "-",
            )
        tests = (test for trial in trials for test in trial.get("starts", {}).values())
        scenes = " or ".join(dict.fromkeys(test["kitchen"] for test in tests))
        print(f"Success by kind of start, {scenes}; median steps from the first kind.")
        print_whole(table)
    for row in results["trials"]:
        if row["status"] == "failed":
            print(f"{row['run']} failed: {row['error']}")


def print_scenario(results: dict[str, Any]) -> None:
    """Success by stage and goal, and the figures that sum it up."""
    table = new_table("after stage", *results["tests"])
    for number, (stage, row) in enumerate(zip(results["stages"], results["matrix"], strict=True)):
        table.add_row(f"{number + 1}: {stage['goal']}", *(f"{cell:.0%}" for cell in row))
    print(f"Success in {results['episodes']} episodes each, {results['kitchen']}:")
    print_whole(table)
    transfer, memory = results["forward_transfer"], results["memory"]
    print(
        f"Average success:   {results['average_success']:.1%}\n"
        f"Forgetting:        {results['forgetting']:.1%}\n"
        f"Forward transfer:  {'-' if transfer is None else f'{transfer:.2f}'}\n"
        f"Memory:            {memory['parameters']:,} parameters, "
        f"{memory['buffer_bytes']:,} bytes of replay\n"
        f"Weights:           {results['weights']}"
    )


def print_curation(findings: dict[str, Any]) -> None:
    """The episodes, best first; and what keeping only some does to the imitation error."""
    rows = sorted(findings["episodes"], key=lambda row: -row["score"])
    files = ["file"] * (len({row["file"] for row in rows}) > 1)
    table = new_table(*files, "episode", "goal", "steps", "success", "score", "verdict")
    for row in rows:
        table.add_row(
            *(str(row[name]) for name in (*files, "episode", "goal", "steps")),
            "yes" if row["success"] else "no",
            f"{row['score']:.3f}",
            "keep" if row["kept"] else "drop",
        )
    print_whole(table)
    print(f"Keeping {sum(row['kept'] for row in rows)} of {len(rows)}; numbers count from 0.")
    for goal, errors in findings["holdout"].items():
        print(
            f"{goal}: the unweighted holdout's imitation error is {errors['kept']:.4f} from those "
            f"kept, {errors['all']:.4f} from all, and {errors['random']:.4f} from a random choice."
        )


def print_ranking(results: dict[str, Any]) -> None:
    """The checkpoints, best first by fitted Q evaluation."""
    by_episode = {"FQE": "fqe", "seq. DR": "sequential_doubly_robust", "WIS": "weighted_importance"}
    by_step = {"DM": "direct_method", "IPS": "inverse_propensity", "DR": "doubly_robust"}
    table = new_table("run", "checkpoint", "weights", *by_episode, "ESS", *by_step, "ESS")
    for row in results["checkpoints"]:
        cells = [row["run"], row["checkpoint"], row["weights"]["digest"]]
        for names in (by_episode, by_step):
            estimates = [row[name] for name in names.values()]
            cells += [f"{one['value']:.3g}{'*' * one['unreliable']}" for one in estimates]
            cells.append("{effective_samples:.1f} of {samples}".format(**estimates[-1]))
        table.add_row(*cells)
    print_whole(table)
    print(
        "FQE, sequential DR and WIS estimate the discounted return of an episode;\n"
        "DM, IPS and DR the reward of one step from the recorded states.\n"
        "* unreliable: the effective sample size (ESS) has collapsed; or, for FQE,\n"
        "  the policy acts so unlike the recordings that they say little about it."
    )
    for goal, share in results["recorded_probabilities"].items():
        source = f"recorded for {share:.0%} of the episodes" if share else "from a fitted policy"
        print(f"{goal}: action probabilities {source}{', else fitted' * (0 < share < 1)}.")
