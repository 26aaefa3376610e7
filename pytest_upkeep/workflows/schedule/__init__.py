"""`upkeep schedule`: run an upkeep command periodically with systemd, launchd or cron."""
