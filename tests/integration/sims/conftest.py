from robotrial.physics.opengl import choose_backend

# Test modules import simulators, and MuJoCo reads the choice when it is first imported.
choose_backend()
