"""What kind of task it is, how an agent's patch compares with the real fix, and which tasks are suspect."""
