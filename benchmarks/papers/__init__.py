"""Each paper's protocol. Those that leak are here alone, and say so."""
