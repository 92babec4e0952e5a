"""The tags of messages between two ranks."""

INTENT, FAREWELL, REQUEST, REPLY = range(4)
