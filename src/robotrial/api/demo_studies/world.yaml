# The demo's probe of a world action model. To run it, and to join it to the study's report:
#     robotrial world world.yaml
#     robotrial report trials world --out .

env: tabletop:pick-place
env_args: {image_size: 96}
policies:
  - dreamer=reference:dreamer # imagines the next steps, and acts from that

trials: 16
# Left out, these would run every treatment of the future and more step counts.
axes:
  - future=action-only,donor
  - video_steps=1
  - action_steps=1
video_stride: 4

out: world
