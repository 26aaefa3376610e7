"""`upkeep serve`: a job queue that GitHub webhooks and chat commands add to, and a dashboard that shows it."""
