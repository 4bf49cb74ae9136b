"""Models over a whole recording, which give each moment its phase."""
