"""Fields for the price of each device."""

from collections.abc import Mapping

import streamlit as st

from perflake.ui.components import filters, names


def ask(usual: Mapping[str, float | None]) -> dict[str, float]:
    """The prices that the visitor has set. An empty field shows the `usual` one in grey."""
    st.markdown("**USD per GPU-hour**")
    prices: dict[str, float] = {}
    for hardware, usd in sorted(usual.items()):
        label, field = st.columns([1, 1.1], vertical_alignment="center", gap="xsmall")
        label.text(name := names.device(hardware))
        with field:
            shown = f"{usd:.4g}" if usd else "no price"
            price = filters.amount(
                f"The price of {name}", f"usd_{hardware}", shown, 0.25, has_label=False
            )
        prices |= {hardware: price} if price else {}
    return prices
