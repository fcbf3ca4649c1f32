"""A shop's help desk: it routes tickets and answers questions, with no key or network."""
