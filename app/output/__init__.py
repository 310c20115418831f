"""What the commands print: tables, JSON, CSV and the event log."""
