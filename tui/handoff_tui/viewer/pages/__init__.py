"""What each pane says: functions from the records of analysis to laid-out text. They run off the UI thread."""
