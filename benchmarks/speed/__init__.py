"""How fast it is, alone and beside other samplers."""
