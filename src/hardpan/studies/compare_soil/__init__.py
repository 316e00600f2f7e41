"""`mode=compare_soil`: one policy on the same episodes in several soil models."""
