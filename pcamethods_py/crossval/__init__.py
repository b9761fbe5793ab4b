"""Cross-validation of bare arrays. Each refit starts from nothing, so no hidden cell can reach it."""
