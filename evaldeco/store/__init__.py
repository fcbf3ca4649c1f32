"""Keep runs in the database and in files, and find them by ref. No other package has SQL."""
