"""What was tried for a problem and what worked: finding, recording and exchanging experience."""
