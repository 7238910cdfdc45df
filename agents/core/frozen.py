"""Keeps released players, which never change, from rules that they would misread."""

from ohhell_env import OhHellError, Rules

# A new rule joins these once the released players are seen to beat `heuristic` under it.
RULES_READ = {
    *("players", "hand_sizes", "deck", "decks", "duplicates", "trump", "full_deal"),
    *("no_trump_at_peak", "allow_no_trump", "allow_inversion", "hook", "scoring"),
    *("zero_multiplier", "hook_from", "must_trump", "bidding", "ranks", "suits"),
    *("dealer_leads", "break_trump"),
}


def require_readable(player: str, rules: Rules) -> None:
    if unread := sorted(rules.to_dict().keys() - RULES_READ):
        raise OhHellError(
            f"{player} was released before the rule {unread[0]}, and would misread the game; "
            "train a policy for these rules with `ohhell train`"
        )
