# Copy this to cluster/site.yaml, which git ignores. Every key is optional.
# $HARDPAN_SITE names another file, and a git worktree falls back on that of its main checkout.

# Your Slurm account.
account: my_group

# Shell lines that run before each job. A line that fails ends the job.
# Credentials in them reach the scheduler, but are blanked in job.sh and in a dry run.
setup:
  - module load python/3.11

# The Python in which Hardpan's dependencies are installed. By default it is the one that submits,
# or python3 on a remote host.
python: ~/hardpan/.venv/bin/python

# To work from a laptop, name the login node and a folder there that the compute nodes can reach.
# Leave both out when you submit from the login node itself.
host: me@login.example.org
root: /scratch/me/hardpan
ssh_options: [-o, ControlMaster=auto, -o, ControlPath=~/.ssh/hardpan-%C, -o, ControlPersist=10m]

# With several clusters, a section for a preset replaces the keys above.
clusters:
  daint:
    host: me@other.example.org
    root: /scratch/me/hardpan
    account: my_project
    setup: []
    # Further options for sbatch, and for the srun that starts each run. For a container, leave the
    # uenv out and give srun_options: [--environment=my_container]
    sbatch_options: ["--uenv=my_image/1.0:v1", --view=default]
  # For cluster=host cluster.host=my-gpus, which also works without a section. With python: null, it sets up its own.
  rented: {host: my-gpus, root: /data/hardpan, python: null, setup: []}
  euler:
    setup:
      - module load eth_proxy # without it, compute nodes cannot reach W&B
      - module load python/3.11
