"""Run the app of another git revision, on today's rows and with today's scorers.

app -> process -> worker
this process      another, which lives in a temporary checkout
"""
