"""Takes the stacks that rules ask for, within limits."""
