"""Compiled loops. They check nothing and allocate nothing: a source prepares their arguments."""
