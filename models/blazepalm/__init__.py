"""BlazePalm, the palm detector of MediaPipe Hands (Zhang et al., 2020)."""
