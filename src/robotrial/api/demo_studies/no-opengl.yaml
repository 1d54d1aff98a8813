# The demo's study for a machine that cannot draw. To run it again, or to resume it:
#     robotrial run study.yaml
# After a change, give it a new folder with --out. Paths start from this file's folder.

env: tabletop:pick-place
env_args: {state: objects}

# Two small learned policies that come with robotrial. The first is the baseline.
policies:
  - copycat=reference:copycat # continues the hand's last motion
  - state=reference:state # reads the objects' true poses and the instruction

# Every policy and every level of an axis gets the same starts.
trials: 16
axes:
  - position=10
  - friction=0.05
  - gain=0.35
video: none

out: trials-without-cameras
