"""The command line, the demo and the viewer."""
