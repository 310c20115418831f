"""Everything that takes pixels to the memory."""
