"""What counts as said in a message, and by whom."""
