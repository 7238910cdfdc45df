"""One learner against loaded opponents, as Gymnasium environments."""
