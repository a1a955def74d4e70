"""The journal's database: its tables, and what reads and writes them."""
