"""Other systems of the ground segment: Yamcs, and whatever receives notifications."""
