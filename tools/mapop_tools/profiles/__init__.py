"""What can be learnt about a panel from its past replies."""
