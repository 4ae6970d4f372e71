"""The files of a data-bin directory."""
