"""Images in arrays, files and directories."""
