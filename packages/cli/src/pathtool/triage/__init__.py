"""Find the sections of a 3D biopsy that a pathologist must read."""
