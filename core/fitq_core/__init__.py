"""The mathematics: a spec and a table in, a result out."""
