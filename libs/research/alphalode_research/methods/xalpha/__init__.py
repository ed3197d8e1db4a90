"""XAlpha: cycles of routed seeds and their evolution, judged by normal, elite and library gates."""
