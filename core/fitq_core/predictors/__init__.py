"""What a fit keeps in order to predict. Each is plain data, with a module of its own."""
