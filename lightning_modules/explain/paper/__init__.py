"""The method as the paper gives it. The critic's network, which captions share, is in vision/critic.py."""
