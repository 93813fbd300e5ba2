"""What has nothing to do with networks: array types, files, progress and modular arithmetic."""
