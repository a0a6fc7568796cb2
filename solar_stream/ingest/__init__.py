"""Brings users' files and topics into the log."""
