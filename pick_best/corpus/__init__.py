"""Read the texts of a corpus from files, folders and Hub datasets."""
