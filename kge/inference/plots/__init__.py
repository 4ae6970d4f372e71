"""An overview of a trained model, as an HTML page or a PNG image."""
