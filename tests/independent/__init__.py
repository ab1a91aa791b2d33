"""Second implementations, from which tests take expected values. None imports coopsim."""
