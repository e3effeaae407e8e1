"""Pure statistics: no Flask, no Redis, no clock."""
