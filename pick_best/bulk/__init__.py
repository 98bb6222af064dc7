"""Tokenize a whole corpus into Parquet shards, on one machine or on a cluster."""
