"""`predicted-scene`: instruments, anatomy and actions, read off a frozen network."""
