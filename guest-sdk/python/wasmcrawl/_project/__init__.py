"""This package runs a Scrapy project: its spider and its own components, in one instance, on the host's engine."""
