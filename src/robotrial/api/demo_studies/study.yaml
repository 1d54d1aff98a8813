# The demo's study. To run it again, or to resume it:
#     robotrial run study.yaml
# After a change, give it a new folder with --out. Paths start from this file's folder.

env: tabletop:pick-place
env_args: {image_size: 96}

# Two small learned policies that come with robotrial. The first is the baseline.
policies:
  - copycat=reference:copycat # continues the hand's last motion
  - camera=reference:camera # reads the front camera and the instruction
  # - mine=my_policy.py:MyPolicy

# Layers 1 and 2: checks and offline error, on episodes that the demo recorded from the scripted
# expert. Neither policy was trained on them.
dataset: data/demos
test_dataset: data/held-out

# Layer 3: closed loop. Every policy and every level of an axis gets the same starts.
trials: 16
axes:
  - lighting=0.7,0.4
  - camera_angle=1,2
  - distractors=2,4
video_stride: 4

out: trials
