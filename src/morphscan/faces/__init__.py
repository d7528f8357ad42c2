"""Find the face, place landmarks, cut the crop."""
