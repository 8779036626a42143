"""Numbers as the dock and the report write them."""

import math


def number(value: float) -> str:
    """Three significant digits, or a dash where there is no value."""
    if not math.isfinite(value):
        return "–"
    text = f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"
    return text.replace("-", "−")


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def p_text(p: float) -> str:
    text = p_value(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def offset_text(ppm: float) -> str:
    return f"{ppm:+.2f} ppm".replace("-", "−")
