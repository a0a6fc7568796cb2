"""The long-running processes: their signals, timers and supervision. All of it is private.

Read `lifecycle` first, for what every worker shares. `supervisor` runs workers as child processes,
`placement` gives trainers their devices, and each other module is one worker.
"""
