"""What a policy would have done, and whether it has helped."""
