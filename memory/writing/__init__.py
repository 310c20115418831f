"""What a run writes to the memory, and reads back in order to go on."""
