"""Reading the memory: listings, histories, exports and the user's own SQL."""
