"""The tables, charts and spreadsheets that `rlp city` writes."""
