"""Training networks by Levenberg-Marquardt or Adam, with checkpoints, and choosing the central seed."""
