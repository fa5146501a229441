"""The kernel's primitives. Each can add itself to a program, and say which cuts it allows."""
