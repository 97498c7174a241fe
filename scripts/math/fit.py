"""Fits the polynomials of src/math and writes its coefficients.rs.

Run `python3 scripts/math/fit.py`; it needs mpmath. Each polynomial gets the lowest degree at which its weighted
minimax error, found by the Remez exchange on a grid, is within the stated budget.
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, groupby
from pathlib import Path

from mpmath import mp, mpf

mp.prec = 256
OUTPUT = Path(__file__).resolve().parents[2] / "src/math/coefficients.rs"
GRID_POINTS = 600
Function = Callable[[mpf], mpf]


@dataclass
class Fit:
    name: str
    meaning: str
    target: Function
    # Turns an error of the polynomial into the error of the function that it serves.
    weight: Function
    interval: tuple[float, float]
    # log2 of the error allowed for f32 and for f64; None where that dtype does not use the polynomial.
    budgets: tuple[float, float | None]
    interval_f64: tuple[float, float] | None = None


def alternating_extrema(errors: list[mpf], wanted: int) -> list[int]:
    runs = groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > wanted:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def remez(xs: list[mpf], ys: list[mpf], weights: list[mpf], terms: int) -> tuple[list[mpf], mpf]:
    """The coefficients, lowest first, and the largest weighted error."""
    nodes = [(2 * k + 1) * len(xs) // (2 * terms + 2) for k in range(terms + 1)]
    for _ in range(60):
        rows = [[xs[i] ** p for p in range(terms)] + [(-1) ** k / weights[i]] for k, i in enumerate(nodes)]
        *coefficients, level = mp.lu_solve(mp.matrix(rows), mp.matrix([ys[i] for i in nodes]))
        errors = [(mp.polyval(coefficients[::-1], x) - y) * w for x, y, w in zip(xs, ys, weights)]
        worst = max(map(abs, errors))
        nodes = alternating_extrema(errors, terms + 1)
        if worst < 1.01 * abs(level) or len(nodes) <= terms:
            break
    return coefficients, worst


def rounded(value: mpf, bits: int) -> mpf:
    with mp.workprec(bits):
        return +value


def fit(spec: Fit, interval: tuple[float, float], budget: float, bits: int) -> list[mpf]:
    low, high = map(mpf, interval)
    xs = [low + (high - low) * (1 - mp.cospi(mpf(2 * i + 1) / (2 * GRID_POINTS))) / 2 for i in range(GRID_POINTS)]
    ys = [spec.target(x) for x in xs]
    weights = [abs(spec.weight(x)) for x in xs]
    terms = 2
    while True:
        coefficients, error = remez(xs, ys, weights, terms)
        excess = mp.log(error, 2) - budget
        if excess <= 0:
            print(f"{spec.name}, {bits} bits: degree {terms - 1}, error 2^{float(budget + excess):.1f}")
            return [rounded(c, bits) for c in coefficients]
        # No term here is worth more than 10 bits, so this skips no degree that would do.
        terms += max(1, int(excess / 10))


def of_square(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def odd_fit(name: str, text: str, function: Function, end: float, budgets: tuple[float, float]) -> Fit:
    target = of_square(lambda x: (function(x) - x) / x**3)
    weight = of_square(lambda x: x**3 / function(x))
    return Fit(name, f"`{text} = x + x^3 P(x^2)`", target, weight, (0, end**2), budgets)


def scaled_erfc(t: mpf) -> mpf:
    x = 3 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x) - 1


def stirling_remainder(t: mpf) -> mpf:
    x = 1 / (t + 0.5)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def gelu_weight(x: mpf) -> mpf:
    """Above -1/2 the error counts against the result. The tail need only be good enough for f16."""
    tail = mp.ncdf(x)
    return mp.ln2 * (1 if x > -0.5 else max(tail / mp.ncdf(-0.5), min(2**-11, -8 * x * tail)))


HALF_LN2 = (-0.3467, 0.3467)
LOG_RANGE = (0, 0.1716**2)
QUARTER_PI = 0.787

FITS = [
    Fit("EXP", "`exp(x) = 1 + x P(x)`", lambda x: mp.expm1(x) / x, lambda x: x / mp.exp(x), HALF_LN2, (-23, -55)),
    Fit(
        "EXP2",
        "`2^x = 1 + x P(x)`",
        lambda x: (2**x - 1) / x,
        lambda x: x / 2**x,
        (-0.5, 0.5),
        (-23, -55),
    ),
    Fit(
        "EXPM1",
        "`exp(x) - 1 = x + x^2 P(x)`",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
        HALF_LN2,
        (-25, -57),
    ),
    Fit(
        "LOG",
        "`2 atanh(s) = 2 s - s^3 P(s^2)`",
        of_square(lambda s: 2 * (s - mp.atanh(s)) / s**3),
        lambda z: z / 2,
        LOG_RANGE,
        (-25, -56),
    ),
    Fit(
        "LOG_PAIR",
        "`2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)`",
        of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        lambda z: z**2 / 2,
        LOG_RANGE,
        (-35, -67),
    ),
    odd_fit("SIN", "sin(x)", mp.sin, QUARTER_PI, (-26, -56)),
    Fit(
        "COS",
        "`cos(x) = 1 + x^2 P(x^2)`",
        of_square(lambda x: (mp.cos(x) - 1) / x**2),
        of_square(lambda x: x**2 / mp.cos(x)),
        (0, QUARTER_PI**2),
        (-26, -56),
    ),
    odd_fit("SIN_PI", "sin(pi x) / pi", lambda x: mp.sinpi(x) / mp.pi, 0.5, (-26, -56)),
    odd_fit("ASIN", "asin(x)", mp.asin, 0.5, (-26, -56)),
    odd_fit("ATAN", "atan(x)", mp.atan, 0.5, (-26, -56)),
    Fit(
        "COTH",
        "`x / tanh(x) = 1 + x^2 P(x^2)`",
        of_square(lambda x: (x / mp.tanh(x) - 1) / x**2),
        lambda z: z,
        (0, (HALF_LN2[1] / 2) ** 2),
        (-26, -56),
    ),
    odd_fit("SINH", "sinh(x)", mp.sinh, 1, (-25, -55)),
    Fit(
        "ERF",
        "`erf(x) = x + x P(x^2)`",
        of_square(lambda x: mp.erf(x) / x - 1),
        of_square(lambda x: x / mp.erf(x)),
        (0, 1),
        (-25, -55),
    ),
    Fit(
        "ERF_TAIL",
        "`erfc(1 + x) = 2^P(x)`, to a small absolute error",
        lambda x: mp.log(mp.erfc(1 + x), 2),
        lambda x: mp.ln2 * mp.erfc(1 + x),
        (0, 3),
        (-25, -55),
        (0, 5),
    ),
    Fit(
        "ERFC",
        "`(1 + 2 x) exp(x^2) erfc(x) = 1 + P((x - 3) / (x + 3))`",
        scaled_erfc,
        lambda t: mpf(1),
        (-1, 0.56),
        (-25, -54),
        (-1, 0.81),
    ),
    Fit(
        "NORMAL_TAIL",
        "`erfc(-x / sqrt(2)) / 2 = 2^(x P(x) - 1)` for `x <= 0`",
        lambda x: (mp.log(mp.ncdf(x), 2) + 1) / x,
        lambda x: x * gelu_weight(x),
        (-6, 0),
        (-23, None),
    ),
    Fit(
        "STIRLING",
        "`lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x - 1/2) / x`",
        stirling_remainder,
        lambda t: t + 0.5,
        (-0.5, 0.5),
        (-30, -58),
    ),
]


def pieces(value: mpf, last_bits: list[int], bits: int) -> list[mpf]:
    """Parts that add up to `value`: multiples of 2^-b for each b, then the rest."""
    parts: list[mpf] = []
    for last_bit in last_bits:
        parts.append(mp.nint((value - sum(parts)) * 2**last_bit) / 2**last_bit)
    return [*parts, rounded(value - sum(parts), bits)]


def two_over_pi_digits(digits: int) -> list[mpf]:
    with mp.workprec(48 * digits + 64):
        return [mp.floor(mp.ldexp(2 / mp.pi, 48 * (k + 1))) % 2**48 for k in range(digits)]


def normal_tail_end(coefficients: list[mpf]) -> mpf:
    """Where the exponent falls to -127, for which the kernel's power of two is 0."""
    previous = mpf(0)
    for step in count(1):
        x = mpf(-step) / 512
        exponent = x * mp.polyval(coefficients[::-1], x) - 1
        assert exponent < previous, "the tail must keep falling beyond the fitted interval"
        if exponent < -126.6:
            assert exponent > -127.4
            return x
        previous = exponent
    raise AssertionError


def numbers(values: list[mpf]) -> str:
    return ", ".join(repr(float(value)).replace("e+", "e") for value in values)


def table(name: str, meaning: str, single: list[mpf], double: list[mpf]) -> str:
    return f"/// {meaning}\npub const {name}: Table = Table {{ single: &[{numbers(single)}], double: &[{numbers(double)}] }};"


def pair(name: str, value: mpf) -> str:
    high = rounded(value, 53)
    return f"pub const {name}: [f64; 2] = [{numbers([high, value - high])}];"


def main() -> None:
    items = [
        "//! Written by `scripts/math/fit.py`; do not edit. Coefficients are listed lowest first.",
        "#![allow(clippy::approx_constant)]",
        "use super::lanes::Table;",
    ]
    for spec in FITS:
        single_budget, double_budget = spec.budgets
        # These two serve f32 results from f64 lanes.
        single = fit(spec, spec.interval, single_budget, 53 if spec.name in ("LOG_PAIR", "STIRLING") else 24)
        double = fit(spec, spec.interval_f64 or spec.interval, double_budget, 53) if double_budget else []
        items.append(table(spec.name, spec.meaning, single, double))
        if spec.name == "NORMAL_TAIL":
            end = numbers([normal_tail_end(single)])
            items.append(f"/// Where that exponent rounds to -127.\npub const NORMAL_TAIL_END: f64 = {end};")
    exact = "in parts; all but the last are short, so that their multiples are exact."
    items += [
        table("LN_2_PARTS", f"`log(2)` {exact}", pieces(mp.ln2, [15], 24), pieces(mp.ln2, [41], 53)),
        table(
            "HALF_PI_PARTS",
            f"`pi / 2` {exact}",
            pieces(mp.pi / 2, [11, 24, 37], 24),
            pieces(mp.pi / 2, [32, 53, 87], 53),
        ),
        table("QUARTER_PI_PARTS", f"`pi / 4` {exact}", pieces(mp.pi / 4, [22], 24), pieces(mp.pi / 4, [51], 53)),
        table("TWO_OVER_PI_DIGITS", "`2 / pi` in base 2^48.", two_over_pi_digits(6), two_over_pi_digits(25)),
        pair("LN_2_PAIR", +mp.ln2),
        pair("LOG10_E_PAIR", 1 / mp.ln10),
        pair("HALF_PI_PAIR", mp.pi / 2),
        pair("TWO_THIRDS_PAIR", mpf(2) / 3),
        "/// `(log(2 pi) - 1) / 2`\n" + pair("STIRLING_CONSTANT_PAIR", (mp.log(2 * mp.pi) - 1) / 2),
    ]
    OUTPUT.write_text("\n\n".join(items) + "\n")
    subprocess.run(["rustfmt", "--edition", "2024", OUTPUT], check=True)


if __name__ == "__main__":
    main()
