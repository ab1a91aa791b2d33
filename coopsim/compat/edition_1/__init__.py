"""What runs of edition 1 do otherwise than later ones."""
