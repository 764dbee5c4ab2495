"""One file per question. Each is a function from scored data sets to frozen rows."""
