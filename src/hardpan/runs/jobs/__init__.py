"""Commands that run elsewhere, on Slurm or on a host: submitting them, reaching them and stopping them."""
