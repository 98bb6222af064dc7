"""Everything that travels with a saved composite. It imports nothing else of `pick_best`."""
