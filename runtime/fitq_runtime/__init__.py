"""What every fitq process needs: its log, and a bound on its memory."""
