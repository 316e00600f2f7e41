"""Sweeps that choose their points from the scores so far.

Hydra's other sweeper plugins see the same score, but only an Optuna search goes on after a restart. One with a
`sampler.seed` then takes another seed, so its later points differ from those of an unbroken search. Optuna may draw
the `b` of `range(a,b)`, which a grid leaves out. One process at a time may use a study.
"""
