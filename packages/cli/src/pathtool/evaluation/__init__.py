"""What both jobs' evaluations share."""
