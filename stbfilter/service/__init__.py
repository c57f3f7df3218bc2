"""What both services need of the machine: a log, systemd, and worker processes."""
