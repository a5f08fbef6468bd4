"""Studies in, stored trials out, by way of Ray Tune, Optuna and MLflow. Knows no model."""
