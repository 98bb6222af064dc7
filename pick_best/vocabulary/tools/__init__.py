"""The public functions, one in each module: extend, merge, train, prune, verify and joint_vocabulary."""
