"""What starts runs by itself: schedules, the inbox, and the taking up of runs that died."""
