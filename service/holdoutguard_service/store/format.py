"""The version of all that is stored. A change to it comes with a migration."""

FORMAT = 3
