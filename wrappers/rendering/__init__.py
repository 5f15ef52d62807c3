"""Pictures of a scene: its cameras, and OpenGL. Training never draws."""
