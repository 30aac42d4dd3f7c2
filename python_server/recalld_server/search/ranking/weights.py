"""What each part of a score is worth, in standard deviations of the cosine among the rows.

The best message of a long conversation has about 8 from meaning and keywords.
"""

# BM25 (Robertson and Zaragoza, 2009): how soon repeats stop counting, and how much length counts.
BM25_K1 = 1.2
BM25_B = 0.5
# No row counts as longer than this many mean lengths, or a rare word in a log would earn nothing.
BM25_MAX_LENGTH = 4
KEYWORDS = 0.7
# What meaning keeps of its weight of 1 when the model can't read the query. Keywords get the rest.
UNREADABLE_MEANING = 0.1
# For holding the query's addresses and versions whole. A model barely tells 10.0.4.12 from
# 10.0.12.4, so its preference among such rows must not decide.
WHOLE_NAME = 3.0

# Memories.
IMPORTANCE_PER_POINT = 0.04
RECENCY = 0.1
MEMORY_PERIOD = 5.0
MEMORY_REPLY = 0.5

# The shapes of signals. Neighbours give these shares of their matches, the nearest first.
NEIGHBOURS_AFTER = (0.3, 0.2, 0.2)
NEIGHBOURS_BEFORE = (0.05, 0.35, 0.35)
NEIGHBOUR_FADE_TERMS = 35
SESSION_SHARE = 0.6
ANSWER_LEVELS_OFF = 2.0
CLEAR_LEAD = 1.0
BEST_MATCH_PLACE = 5
SOON_AFTER_PERIOD = 0.6

# No benchmark asks for a summary, so this one can't be fitted.
UNFITTED = {"original": 2.0}

# The signals' weights, as `python -m benchmarks.fit` prints them.
EVERY_CONVERSATION = {"speaker": 3.54, "role": 1.53, "period": 6.59, "tells_when": 2.07}
BETWEEN_PEOPLE = {
    "neighbours": 0.63,
    "nearby_terms": 0.36,
    "reply": 0.47,
    "session": 0.98,
    "statement": 1.12,
    "substance": 0.69,
    "opening": 1.63,
}
WITH_ASSISTANT = {
    "answer": 9.24,
    "beyond_user": 1.51,
    "request": 0.34,
    "about_user": 3.13,
    "instruction": 11.45,
}
