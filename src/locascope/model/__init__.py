"""The model that a user takes away: fitting, predicting, saving and exporting it."""
