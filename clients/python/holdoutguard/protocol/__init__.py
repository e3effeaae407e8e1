"""What a program may want to know of the service's protocol."""
