"""Times keyjoin against its peers. Start it with bench/run."""
