"""Probes of world action models: is the imagined future right, and does the policy use it?"""
