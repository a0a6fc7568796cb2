"""Dialects: how one shop system or analytics schema lays out its rows."""
