"""Where rows live. Solvers reach the data only through a source."""
