# People only. Stops if OSNet's weights cannot be had, where the default would do without them.
extends: default
classes: [person]
embedder: osnet
