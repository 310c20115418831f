"""Training a detector on labelled images, or on what a memory has seen."""
