"""What packs implement for each other."""
