"""Moving work between stores: pack, unpack, merge and verify."""
