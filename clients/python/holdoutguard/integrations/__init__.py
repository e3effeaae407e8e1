"""What the scikit-learn, Optuna and FLAML integrations share."""
