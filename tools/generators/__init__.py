"""Each module here makes the text of some generated files. generate_tables.py writes them."""
