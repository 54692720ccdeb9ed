"""Numbers and lists as they read in a sentence."""

import math
from collections.abc import Sequence


def number(value: float) -> str:
    """Four significant digits, with thousands written out. NaN is "none"."""
    if math.isnan(value):
        return "none"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def percent(share: float) -> str:
    """A share as a whole percentage, or to a tenth where it is small."""
    points = round(100 * share, 1 if abs(share) < 0.1 else 0) + 0.0
    return f"{points:,.1f}".removesuffix(".0") + "%"


def listed(names: Sequence[object], *, limit: int = 4) -> str:
    """Names joined as in a sentence, with any past the limit counted rather than named."""
    words = [str(name) for name in names[:limit]]
    if len(names) > limit:
        words.append(f"{len(names) - limit:,} more")
    comma = "; " if any(", " in word for word in words) else ", "
    return " and ".join(filter(None, [comma.join(words[:-1]), words[-1]]))
