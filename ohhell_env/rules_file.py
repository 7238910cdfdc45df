"""The first release's path to `ohhell_env.io.rules_file`."""

from ohhell_env.io.rules_file import RulesLike, load_rules, rules_from_fields

__all__ = ["RulesLike", "load_rules", "rules_from_fields"]
