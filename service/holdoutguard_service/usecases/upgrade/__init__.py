"""All that knows what earlier releases stored."""
