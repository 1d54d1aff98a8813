env: tabletop:pick-place
policies:
- policy: reference:dreamer
  name: dreamer
env_args:
  image_size: 48
max_steps: 44
video: none
workers: 1
