"""A user's units as CF wants them: in the grammar of UDUNITS.

The library itself has no wheels for some platforms, so this knows its common units only.
"""

import re

_PREFIXED = "m|g|s|A|K|mol|cd|Hz|N|Pa|J|W|V|S|T|Bq|Gy|Sv|L|l|t|bar|eV|sr|rad|lx|lm"
_SPELT = (
    "meter|metre|gram|second|kelvin|mole|newton|pascal|joule|watt|volt|ampere|liter|litre|bar|tonne"
)
_COUNTED = (
    "minute|hour|day|week|month|year|degree|radian|knot|mile|yard|acre|hectare|pound|gallon|count"
)
_OTHERS = (
    "%|ppm|ppb|ppt|ppmv|ppbv|pptv|min|h|hr|d|yr|sec|ft|feet|foot|in|inch|inches|mi|lb|"
    "atm|psi|mmHg|inHg|torr|kt|kts|DU|Dobson|°|°C|°F|[Cc]elsius|[Ff]ahrenheit|Kelvin|"
    "deg_?[CFK]|degrees?_?[CFK]|degrees?_(?:[Cc]elsius|[Ff]ahrenheit|north|east)|degrees?_?[NE]"
)
_UNIT = (
    f"(?:[pnuµμmcdhkMGT]?(?:{_PREFIXED})|(?:micro|milli|centi|hecto|kilo|mega)?(?:{_SPELT})s?|"
    f"(?:{_COUNTED})s?|{_OTHERS})"
)
_FACTOR = rf"(?:{_UNIT}(?:(?:\^|\*\*)?-?[1-9]|[²³])?|1)"
_NUMBER = r"(?:0\.0{0,8}1|10{0,9}|1(?:\.0)?e-?[12]?[0-9])"
_PRODUCT = re.compile(rf"percent|{_NUMBER}|(?:{_NUMBER} )?{_FACTOR}(?:(?: ?/ ?|[ *]){_FACTOR})*")
# As "(mm)/(K)", or in words as "mm of rain per K of heat".
_SLOPES = re.compile(r"\((.+)\)/\((.+)\)"), re.compile(r"(.+?) of .+ per (.+?) of .+")


def udunits(text: str) -> str:
    """`text` if it is known to be valid, and else "1". A slope's two parts are taken each alone."""
    if _PRODUCT.fullmatch(text):
        return text
    for form in _SLOPES:
        if parts := form.fullmatch(text):
            above, below = map(udunits, parts.groups())
            return above if below == "1" else f"({above})/({below})"
    return "1"
