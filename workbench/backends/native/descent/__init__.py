"""The engine for groups, and for supports too large to factorise."""
