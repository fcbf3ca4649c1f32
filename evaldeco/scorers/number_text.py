"""Find the number that a text gives as its answer, in prose or in LaTeX."""

import re
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from unicodedata import normalize

ARITHMETIC = Context(prec=15, Emax=MAX_EMAX, Emin=MIN_EMIN)
"""Arithmetic rounds to the 15 digits that a float holds, so that 0.1 + 0.2 is 0.3."""
_WIDE = Context(prec=1000, Emax=MAX_EMAX, Emin=MIN_EMIN)


class UnreadableNumber(Exception):
    """The answer has digits, but is not one plain number. The message quotes it."""


_DIGITS = r"""(?:
    [1-9]\d{0,2} (?:,\d\d){0,8} (?:,\d{3})++ (?!\d) (?:\.\d++)?       # 1,000 and 1,00,000
  | [1-9]\d{0,2} (?:[ '’_]\d{3}(?!\d))++ (?:\.\d++)?                  # 1 000 and 1'000
  | \d++ (?:\.\d++)?
  | (?<![.\dA-Za-z]) \.\d++
)"""
_BRACED = r"\{(?:[^{}]++|\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\})*+\}"
_START = r"(?<![\dA-Za-z^]) (?<!\d\.) (?<!\^-)"  # Not the 2 of "CO2", "m^2" or "s^-2".
_ITEM = r"\s*+ -?[\d./]++ \s*+"
_QUANTITY = re.compile(
    rf"""
    (?=[-\d\\√π^(\[.]) (?:                                            # Skip prose quickly.
    (?P<formula>
        \\(?:[dtc]?frac|binom) \s*+ {_BRACED} \s*+ {_BRACED}
      | (?:√|\\(?:log|ln|exp|sin|cos|tan)) \s*+ (?:{_BRACED} | \([^()]*+\) | [\d.]++)
        (?:\s?/\s?\d++)?
      | {_START} \d[\d.]*+ \s?[√π] (?:{_BRACED} | [\d.]*+) (?:\s?/\s?\d++)?
      | π \s?/\s? \d++
      | {_START} \d[\d.]*+ \^ (?!-?\d{{1,3}}(?![\d/]|\.\d)) (?:{_BRACED} | \([^()]*+\) | [-\w.]++)
      | \^ {_BRACED}
    )
  | (?P<several>                                                      # (3, 4), 3:45 and 1.2.3
        [(\[] (?!{_DIGITS}[)\]]) {_ITEM} (?:[,;] {_ITEM})++ [)\]]
      | {_START} \d++ (?: (?::\d++)++ | (?:\.\d++){{2,}}+ )
    )
  | (?P<comma> {_START} (?<!\d,) (?!(?>{_DIGITS})(?!,\d))
        \d++ (?:[. ]\d{{3}}){{0,8}} ,\d++ (?![,.]\d) )
  | (?P<minus> (?<![0-9A-Za-z)%^-]) - [$€£¥]? )?                      # not that of "3-5" or "GPT-4"
    {_START}
    (?:
        (?: (?P<whole>\d++) [ ] (?=\d\d?/) )?                         # 1 1/2
        (?<!\d/) (?P<top>{_DIGITS}) / (?P<bottom>{_DIGITS}) (?![/.,]\d)            # not a date
      | (?P<digits>{_DIGITS})
        (?: (?: [eE] | \s?[×x*·]\s?10\^ ) (?P<exponent>[-+]?\d{{1,3}}) (?!\d)
          | \^ (?P<power>-?\d{{1,3}}) (?!\d)
        )?
    ))
    """,
    re.VERBOSE,
)
_PROBLEMS = {
    "formula": "is a formula, not a number",
    "several": "is several numbers, not one",
    "comma": "has a decimal comma, not a point",
}
_BOX = re.compile(rf"\\(?:boxed|fbox)\s*+({_BRACED})")
_LETTER_BUT_E = re.compile("[a-df-z]")
_TAIL = 40
"""The final number is first looked for among so many of a text's last characters."""
_OPERATOR = re.compile(r"[+√π±<>≤≥\\]|-(?<![\w^]-)|-(?![A-Za-z\d])")

_SIGNS = str.maketrans(
    {
        **dict.fromkeys("−–‐‑‒﹣－", "-"),
        **dict.fromkeys("\xa0\u2009\u202f", " "),
        "．": ".",
        "⁄": "/",
        "٫": ".",
        "٬": ",",
    }
)
_SIGN = re.compile(f"[{''.join(map(chr, _SIGNS))}]")  # `translate` is slow on a long text.
_FRACTION_PART = r"\s*+(?:\{\s*+(-?)\s*+([\d.,]++)\s*+\}|(\d))"


def _plain_fraction(found: re.Match[str]) -> str:
    whole, minus, top, digit, other_minus, bottom, other_digit = found.groups("")
    sign = "-" if minus != other_minus else ""
    return f"{whole.strip()}{' ' if whole else ''}{sign}{top or digit}/{bottom or other_digit}"


_RESPELLINGS = (
    (r"(?<!\S)—(?=\d)", "-"),
    (r"[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda found: "^" + normalize("NFKC", found[0]).translate(_SIGNS)),
    (r"(?<=\d)(?=[¼-¾⅐-⅞])", " "),
    (r"[¼-¾⅐-⅞]", lambda found: normalize("NFKC", found[0]).translate(_SIGNS)),
    (r"(?<=[A-Za-z])_(?:\d+|\{\d+\})", ""),
)
_LATEX_RESPELLINGS = (
    (r"\\(?:left|right|displaystyle)\b|\\!|\\(?=[$%])|\^\{?\\circ\}?", ""),
    (r"\\[,;: ]|\\q?quad\b", " "),
    (r"\^\{\s*+(-?\d++)\s*+\}", r"^\1"),
    (r"\{([,.])\}", r"\1"),
    (r"\\(?:text\w{0,2}|math\w{2}|mbox)\s*+\{([^{}]*+)\}", r"\1"),
    (r"\\(?:times|cdot)(?![a-z])", "×"),
    (r"\\(?:approx|sim)(?![a-z])", "≈"),
    (r"\\sqrt(?:\[\d+\])?", "√"),
    (r"\\pi(?![a-z])", "π"),
    (rf"(\d ?)?\\[dtc]?frac{_FRACTION_PART}{_FRACTION_PART}", _plain_fraction),
)


def final_number(text: str) -> Decimal | None:
    r"""Return the number in the text's last `\boxed{}`, or else its last number, if it has one."""
    boxes = _BOX.findall(text)
    answer = _respelled(boxes[-1][1:-1] if boxes else text)
    if boxes:
        return _boxed_number(answer)
    quantities = _quantities_near_the_end(answer) or _quantities(answer)
    return _value(quantities[-1]) if quantities else None


def _boxed_number(box: str) -> Decimal | None:
    """Read a box, which holds the whole answer, so that nothing but a unit may stand beside it."""
    answer = re.sub(r"^\s*(?:\+|(-))\s*", r"\1", re.split("[=≈]", box)[-1])
    quantities = _quantities(answer)
    if len(quantities) > 1 or (quantities and _OPERATOR.search(_QUANTITY.sub("0", answer))):
        raise UnreadableNumber(f"{box.strip()!r:.80} is not one number")
    return _value(quantities[0]) if quantities else None


def _respelled(text: str) -> str:
    """Write signs, fractions and LaTeX in the one spelling that `_QUANTITY` knows."""
    rules = _RESPELLINGS if "_" in text or not text.isascii() else ()
    latex_rules = _LATEX_RESPELLINGS if "\\" in text or "{" in text else ()
    text = text if text.isascii() else _SIGN.sub(lambda found: found[0].translate(_SIGNS), text)
    for pattern, replacement in (*rules, *latex_rules):
        text = re.sub(pattern, replacement, text)
    return text


def _quantities(text: str, start: int = 0) -> list[re.Match[str]]:
    # A formula without digits, such as \frac{m}{s}, is a unit.
    return [found for found in _QUANTITY.finditer(text, start) if any(map(str.isdigit, found[0]))]


def _quantities_near_the_end(text: str) -> list[re.Match[str]]:
    """Skip a long text's working. Without a formula, no quantity spans a letter other than e."""
    letter = _LETTER_BUT_E.search(text, len(text) - _TAIL)
    if not letter or any(sign in text for sign in "\\√π^"):
        return []
    return _quantities(text, letter.start())


def _value(found: re.Match[str]) -> Decimal:
    if found.lastgroup in _PROBLEMS:
        raise UnreadableNumber(f"{found[0]!r:.80} {_PROBLEMS[found.lastgroup]}")
    try:
        number = _magnitude(found)
    except ArithmeticError:
        number = Decimal("NaN")
    if not number.is_finite():
        raise UnreadableNumber(f"{found[0]!r:.80} has no value")
    if number != number.to_integral_value():
        number = ARITHMETIC.plus(number)  # This rounds it. A whole number stays exact.
    return number.copy_negate() if found["minus"] else number


def _magnitude(found: re.Match[str]) -> Decimal:
    if found["top"]:
        fraction = _WIDE.divide(_decimal(found["top"]), _decimal(found["bottom"]))
        return _WIDE.add(_decimal(found["whole"] or "0"), fraction)
    if found["power"]:
        return _WIDE.power(_decimal(found["digits"]), int(found["power"]))
    return _decimal(f"{found['digits']}e{found['exponent'] or 0}")


def _decimal(digits: str) -> Decimal:
    return Decimal(re.sub("[, '’_]", "", digits))
