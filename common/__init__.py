"""What every layer needs: errors, box geometry, durations, and care with text and output files."""
