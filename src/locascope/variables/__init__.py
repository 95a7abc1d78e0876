"""All that is known of a sample besides its values, and the role that each such variable has."""
