"""From any table to Arrow columns by name, and the rules for what a column means."""
