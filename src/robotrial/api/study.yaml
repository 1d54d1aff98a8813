# Run this with:  robotrial run study.yaml
# The same command again resumes. Flags take precedence, and paths start from this file's folder.

# tabletop, metaworld:MT10, libero:libero_spatial, gym:MODULE:ID, FILE.py:NAME, ...
env: tabletop
# env_args: {state: objects, image_size: 224}
# tasks: [pick-place, push]

# Every policy gets the same starts. The first is the baseline.
policies:
  - shaky=expert:0.6
  - steadier=expert:0.3
  # - name: mine
  #   policy: my_policy.py:MyPolicy     # a class with act(observation), or a function
  #   args: {temperature: 0.5}
  #   checkpoint: weights/step_20000.pt # hashed, and passed on if the class takes `checkpoint`
  #   factors: {model: act, data: kitchen-v2, training_steps: 20000}
  #   action_steps: 8                   # of each chunk; default: all

trials: 20 # for each task; `robotrial plan` says how many you need
seed: 0

# dataset: data/demos  # adds data and pipeline checks, and offline metrics
# test_dataset: data/held-out
# axes: [camera, lighting] # or all; `robotrial axes --env tabletop` lists them
# delay: [100, 200]    # ms of inference delay, each beside a control on the same starts
# stop_early: success  # or progress: stop once the comparison is decided
# video: sample        # or all, or none
# workers: 2
# out: runs/first
