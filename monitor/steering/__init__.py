"""Control: which signals a policy calls for, what they say, and what became of them."""
