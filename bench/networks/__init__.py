"""Models that are too large to keep, written on demand as their usual exporters write them."""
