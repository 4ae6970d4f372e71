"""Training: settings, batches, losses, the step, and the run that saves and resumes it."""
