"""The rules, by topic. Each file holds one `RULE`, with the query that only it needs."""
