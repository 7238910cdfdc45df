"""Opponents whose moves a test can predict or count."""

import numpy as np


class Lowest:
    """Takes the lowest legal action, and counts the rows it is asked about."""

    def __init__(self):
        self.asked = 0

    def act(self, observation):
        return int(self.act_batch([observation["observation"]], [observation["action_mask"]])[0])

    def act_batch(self, observations, masks):
        self.asked += len(masks)
        return self.choose(np.asarray(masks))

    def choose(self, masks):
        return masks.argmax(axis=1)


class Highest(Lowest):
    def choose(self, masks):
        return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)


class Cheat(Lowest):
    def choose(self, masks):
        return masks.argmin(axis=1)


class Vague(Lowest):
    def act(self, observation):
        return observation["action_mask"].argmax() + 0.5

    def choose(self, masks):
        return masks.argmax(axis=1) + 0.5
