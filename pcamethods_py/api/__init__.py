"""The public functions: unwrap, fit, wrap."""
