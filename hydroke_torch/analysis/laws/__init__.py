"""Changes to the weather whose effect on any river is known, tried on any simulator."""
