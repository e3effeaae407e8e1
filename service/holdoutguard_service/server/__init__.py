"""The processes behind `holdoutguard serve`."""
