"""Draws the picture that opens the environment's page: `python docs/picture.py`."""

from pathlib import Path

from PIL import Image

import ohhell_agents
import ohhell_env

env, player = ohhell_env.env(render_mode="rgb_array"), ohhell_agents.load("heuristic")
env.reset(seed=0)
for _ in env.agent_iter(max_iter=15):
    env.step(player.act(env.last()[0]))
Image.fromarray(env.render()).save(Path(__file__).with_name("environment.png"), optimize=True)
