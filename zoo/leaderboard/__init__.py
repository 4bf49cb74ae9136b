"""`zoo benchmark`. `run.py` tells it from top to bottom, in these steps:

request   what was asked, and experiments
plan      the tables to make: each a task (`tasks`), with its recipes and models (`entrants`)
jobs      training, in worker processes
rows      each row's sentences: from runs, weights, files and floors
ranking   scores, intervals and worst cases; `verdicts` says which differences are real
results   what results.json holds; `sharing` is the part that an export may hold
tables    the results in words and cells; `formats` writes those, and a new format goes there
folder    writing the files, and opening stored results
"""
