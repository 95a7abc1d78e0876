"""Reading the probes, audits and models that earlier releases stored."""
