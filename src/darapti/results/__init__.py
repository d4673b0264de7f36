"""What the commands return: views of a run folder."""
