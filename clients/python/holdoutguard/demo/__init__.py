"""The demo, and the throwaway service that it runs on."""
