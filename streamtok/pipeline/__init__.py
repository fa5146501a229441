"""The steps that turn rows of text into rows of tokens. Arrow in, Arrow out."""
