"""The paper's experiment. A user's data comes here only in a study, or with `--network`."""
