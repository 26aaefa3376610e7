"""The repair loop: turns a task into a validated patch, or a failure reason."""
