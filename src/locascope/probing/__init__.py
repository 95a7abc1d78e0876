"""`probe`: what a task rests on, and which architecture fits it."""
