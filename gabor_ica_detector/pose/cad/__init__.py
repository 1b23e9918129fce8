"""6D poses of the labels that were taught from meshes."""
