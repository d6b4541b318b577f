"""The compiled transition. Importing its modules imports TensorFlow."""
