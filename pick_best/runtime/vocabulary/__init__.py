"""The composite's ids: how they are numbered, named and decoded."""
