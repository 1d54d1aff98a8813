"""Types, protocols, records and errors: the vocabulary that every other package shares."""
