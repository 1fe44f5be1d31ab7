"""The physics of a district: our fast engine, and the citylearn package."""
