"""What workers run. Data moves between them and the store; only descriptions and manifests return."""
