"""Whatever turns batches of weather into flow, for experiments to run."""
