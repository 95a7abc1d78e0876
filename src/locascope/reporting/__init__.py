"""Tables, figures and the HTML report, all drawn from an output folder."""
