"""Likely duplicates of a draft: Jira finds candidates (queries.py), we rank them (ranking.py) and show a few."""
