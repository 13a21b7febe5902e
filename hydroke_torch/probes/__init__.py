"""What can be read from a network's hidden units, beside untrained controls, and what each unit is worth."""
