"""Long-running processes: their signals, timers and supervision. All of it is private."""
