"""The headline methods. Each file here that defines a method registers it under the name of the file."""
