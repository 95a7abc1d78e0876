"""Is the score real? Each check looks at one thing, and returns findings of one form."""
