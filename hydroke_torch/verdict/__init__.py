"""From the evidence of stores and probes to a verdict on each component: the rules, the reasons and the tables."""
