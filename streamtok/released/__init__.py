"""Keeps the names of earlier releases working."""
