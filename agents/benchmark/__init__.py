"""Reference tasks, and comparisons of training algorithms on them."""
