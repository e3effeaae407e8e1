"""The shapes of requests, which marshmallow checks, and of replies, which it only documents."""
