"""The command line: parsing and printing only. Heavy imports wait until a command runs."""
