"""Displays, operators and conditions."""
