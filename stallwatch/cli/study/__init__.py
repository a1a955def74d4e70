"""Commands that study finished runs, in logs or in the store."""
