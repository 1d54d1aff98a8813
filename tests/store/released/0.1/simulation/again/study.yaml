env: tabletop:pick-place
policies:
- policy: reference:dreamer
  name: dreamer
env_args:
  image_size: 48
trials: 1
max_steps: 44
axes:
- axis: lighting=0.15
- axis: future=masked
- axis: video_steps=8
- axis: action_steps=1
- axis: future*lighting
expert_control: false
video: none
workers: 1
