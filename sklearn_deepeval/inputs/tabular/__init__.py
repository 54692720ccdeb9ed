"""Tables: each column's schema, and its encoding."""
