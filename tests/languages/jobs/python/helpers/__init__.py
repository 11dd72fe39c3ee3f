"""A package that nothing imports at build time."""
