import runpy

import numpy as np
import pytest

from wrappers.goals import Grasp


def test_tuning_finds_the_least_cost(pytestconfig):
    tune = runpy.run_path(str(pytestconfig.rootpath / "scripts/grasp_tuning.py"))["tune"]

    def costs(grasps):
        return [abs(grasp.pitch - 0.3) + abs(grasp.speed - 2) for grasp in grasps]

    tuned = tune(Grasp(), costs, np.random.default_rng(0))
    assert tuned.pitch == pytest.approx(0.3, abs=0.1) and 1.1 < tuned.speed <= 1.3
