"""The processes that keep running, each put together from its parts. A role is a file here with a function `run`."""
