"""The scripted teacher, with the kinematics and the routes that it moves by."""
