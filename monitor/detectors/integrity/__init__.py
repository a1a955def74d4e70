"""Acts that make a pass worthless. A finding describes the act, never the intent."""
