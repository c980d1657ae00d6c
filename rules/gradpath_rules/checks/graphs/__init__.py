"""GP5xx: errors at backward time, and graphs that are kept."""
