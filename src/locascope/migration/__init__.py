"""Reading what earlier releases stored. Nothing else knows of the old formats."""
