# `adaptive` in 20 steps and not 34. Larger steps teach shallow cuts, which then take long to unlearn.
defaults: [adaptive, _self_]

step: 5
