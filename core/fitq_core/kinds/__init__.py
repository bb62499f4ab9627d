"""One file for each kind of model, each with `fit(spec, design, rng, include)`."""
