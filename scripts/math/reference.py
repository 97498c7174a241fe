"""Prints seeded f64 arguments with their true results, for the accuracy test of src/math.

    python3 scripts/math/reference.py 100 > src/math/tests/reference.txt

The argument is the number of points for each function. A line holds the function's name, the bits of its arguments
and of the rounded result, and what the rounding dropped, in ulps. It needs mpmath.
"""

import math
import random
import struct
import sys
from collections.abc import Callable

from mpmath import mp, mpf

mp.prec = 160
rng = random.Random(1)
Draw = Callable[[], float]


def between(low: float, high: float) -> Draw:
    return lambda: rng.uniform(low, high)


def binades(low: int, high: int, signed: bool = True) -> Draw:
    return lambda: math.ldexp(rng.uniform(1, 2), rng.randint(low, high)) * (rng.choice((-1, 1)) if signed else 1)


def near(centre: Draw) -> Draw:
    return lambda: centre() * (1 + binades(-52, -2)())


def near_quarter_turn() -> float:
    return float(rng.randint(1, 2 ** rng.randint(1, 50)) * mp.pi / 2)


def power_arguments() -> list[float]:
    """A base, and an exponent that keeps the result in or near the range."""
    base = rng.choice([POSITIVE, between(0.5, 2), near(lambda: 1)])()
    return [base, rng.choice([between(-750, 712), between(-5, 5)])() / (math.log(base) or 1)]


def similar_sizes() -> list[float]:
    first = binades(-1074, 1019)()
    return [first, first * rng.choice([between(-3, 3), binades(-60, 0)])()]


def one_of(*draws: Draw) -> Callable[[], list[float]]:
    return lambda: [rng.choice(draws)()]


POSITIVE = binades(-1074, 1023, signed=False)
SMALL = binades(-60, 0)
EXPONENTS = one_of(between(-746, 711), between(-3, 3), between(-40, 40), SMALL)
LOGARITHMS = one_of(POSITIVE, between(0, 4), near(lambda: 1))
ANGLES = one_of(between(-8, 8), binades(-30, 24), binades(20, 1023), near_quarter_turn)
# The double that lies nearest to a multiple of pi / 2.
HARDEST_ANGLE = math.ldexp(6381956970095103, 797)
SINES = one_of(between(-1, 1), binades(-60, -1), lambda: 1 - abs(binades(-53, -2)()))
POLES = near(lambda: -rng.randint(1, 25))

FUNCTIONS = {
    "rsqrt": (lambda x: 1 / mp.sqrt(x), LOGARITHMS),
    "exp": (mp.exp, EXPONENTS),
    "exp2": (lambda x: 2**x, one_of(between(-1076, 1025), between(-3, 3))),
    "expm1": (mp.expm1, EXPONENTS),
    "log": (mp.log, LOGARITHMS),
    "log2": (lambda x: mp.log(x, 2), LOGARITHMS),
    "log10": (mp.log10, LOGARITHMS),
    "log1p": (mp.log1p, one_of(POSITIVE, between(-1, 3), binades(-60, -1))),
    "sin": (mp.sin, ANGLES),
    "cos": (mp.cos, ANGLES),
    "tan": (mp.tan, ANGLES),
    "asin": (mp.asin, SINES),
    "acos": (mp.acos, SINES),
    "atan": (mp.atan, one_of(between(-3, 3), binades(-60, 60))),
    "sinh": (mp.sinh, EXPONENTS),
    "cosh": (mp.cosh, EXPONENTS),
    "tanh": (mp.tanh, one_of(between(-1, 1), between(-21, 21), SMALL)),
    "sigmoid": (lambda x: 1 / (1 + mp.exp(-x)), EXPONENTS),
    "silu": (lambda x: x / (1 + mp.exp(-x)), EXPONENTS),
    "erf": (mp.erf, one_of(between(-2, 2), between(-7, 7), SMALL)),
    "erfc": (mp.erfc, one_of(between(-3, 3), between(-7, 28), SMALL)),
    "gelu": (lambda x: x * mp.ncdf(x), one_of(between(-1, 1), between(-10, 10), SMALL)),
    "gamma": (mp.gamma, one_of(between(-5, 5), between(-185, 172), binades(-1030, 0), POLES)),
    "lgamma": (lambda x: mp.loggamma(x).real, one_of(between(-5, 5), between(-200, 200), POSITIVE, POLES)),
    "atan2": (mp.atan2, similar_sizes),
    "hypot": (mp.hypot, similar_sizes),
    "pow": (mp.power, power_arguments),
}


def line(name: str, arguments: list[float], exact: mpf) -> str:
    result = float(exact)
    dropped = float((exact - result) / math.ulp(result)) if math.isfinite(result) else 0
    return " ".join([name, *(struct.pack(">d", x).hex() for x in [*arguments, result]), f"{dropped:.2f}"])


def main() -> None:
    for name, (function, draw) in FUNCTIONS.items():
        points = [draw() for _ in range(int(sys.argv[1]))]
        if draw is ANGLES:
            points.append([HARDEST_ANGLE])
        for arguments in points:
            is_pole = "gamma" in name and arguments[0] <= 0 and arguments[0].is_integer()
            if not is_pole:
                print(line(name, arguments, function(*map(mpf, arguments))))


if __name__ == "__main__":
    main()
