"""Says in plain words why a TOML or JSON parser stopped."""

import re

from ohhell_env.errors import quoted

_SHOWN = 200  # characters on each side of the fault that are looked at

# For each format: a pattern for the text around the fault, where \0 marks it, and the advice.
_CURLY = (r"(?m)^(?=.*\0)[^#/\n]*[“”„‘’«»]", 'replace the curly quotes with straight ones (")')
_YES_OR_NO = (r"(?i)[=:] *\0(?:yes|no|on|off) *(?:[,#}\n]|$)", "write true or false")
_ADVICE = {
    "TOML": (
        _CURLY,
        _YES_OR_NO,
        (r"\0, *(?:[#\n]|$)", "remove the comma at the end of the line"),
        (r"\0,.*=", "give each rule a line of its own, with no comma between them"),
        (r"\0,", "a list needs square brackets, as in [3, 2, 1]"),
        (r"\0(?://|/\*|;)", "a comment starts with #"),
        (r"\0:", "write = between a key and its value"),
        (
            r"(?m)^[^#\n]*=[^\"'\n]*\0 *[-+*/(A-Za-z]|[\[,]\s*\0[A-Za-z]",
            'put a word or a formula in double quotes, as in "penalty" or "5 + bid"',
        ),
    ),
    "JSON": (
        _CURLY,
        _YES_OR_NO,
        (r"\0(?://|/\*|#)", "JSON allows no comments, so remove this one"),
        (r",\s*\0[]}]|\0,\s*[]}]", "remove the comma before the closing bracket"),
        (r"\0['A-Za-z]", 'put each key and word in double quotes, as in "penalty"'),
    ),
}


def explain(language: str, text: str, position: int, complaint: str) -> str:
    """The line where the parser made its `complaint`, and how to mend it if it is a usual slip."""
    position = min(position, len(text.rstrip()))
    before, after = text[:position][-_SHOWN:], text[position:][:_SHOWN]
    slips = (words for slip, words in _ADVICE[language] if re.search(slip, f"{before}\0{after}"))
    advice = next(slips, complaint.removesuffix(" at").removesuffix(" starting")[:_SHOWN])
    number, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    line = before.rpartition("\n")[2][-40:] + after.partition("\n")[0][:35]
    return f"line {number}, column {column}, at {quoted(line.strip())}: {advice}"
