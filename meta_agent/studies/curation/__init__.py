"""Finding the demonstrations that would hurt, without labels."""
