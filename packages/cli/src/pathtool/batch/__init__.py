"""Running many inputs."""
