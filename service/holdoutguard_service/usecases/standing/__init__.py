"""Where a holdout or a table stands: its status, its next certificate's precision, its verdict."""
