"""Types, units and valid ranges of every config key. Only a key that a file may omit has its default here."""
