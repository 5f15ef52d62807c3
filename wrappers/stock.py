"""Minari datasets name `wrappers.stock:StockKitchen` in their specs, so that name must stay."""

from wrappers.kitchen.stock import StockKitchen

__all__ = ["StockKitchen"]
