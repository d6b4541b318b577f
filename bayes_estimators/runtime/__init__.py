"""Everything that touches the process, or a private name of TensorFlow."""
