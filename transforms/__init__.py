"""What is done to the data: Arrow in, Arrow out. Each public module of a subfolder is one transform."""
