"""Conversations to tokens, with labels for what the assistant says."""
