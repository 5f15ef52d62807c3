"""Pictures of a scene: its cameras, and OpenGL. Training the controllers never draws."""
