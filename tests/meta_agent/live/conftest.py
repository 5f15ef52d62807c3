import pytest

from meta_agent import load_policy
from meta_agent.live.world import World


@pytest.fixture
def world():
    return World(load_policy("pretrained-full"), seed=0)
