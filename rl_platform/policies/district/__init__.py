"""What only a district's policy has: channels, protocols and the shield."""
