"""What each part of a score is worth, in standard deviations of the cosine among the rows."""

# BM25 (Robertson and Zaragoza, 2009): how soon repeats stop counting, and how much length counts.
BM25_K1 = 1.2
BM25_B = 0.5
KEYWORDS = 0.7
# For holding the query's addresses and versions whole. A model barely tells 10.0.4.12 from
# 10.0.12.4, so its preference among such rows must not decide.
WHOLE_NAME = 3.0

# Memories.
IMPORTANCE_PER_POINT = 0.04
RECENCY = 0.1

# Messages. These are shares of other messages' scores, for neighbours the nearest first.
NEIGHBOURS_AFTER = (0.3, 0.2, 0.2)
NEIGHBOURS_BEFORE = (0.05, 0.35, 0.35)
REPLY = 0.6
SESSION = 0.6

NAMED_SPEAKER = 3.0
ROLE_ASKED_ABOUT = 2.0
IN_PERIOD = 2.5
IN_OR_SOON_AFTER_PERIOD = 3.5
TELLS_WHEN = 1.0
TELLS_WHEN_IF_ASKED = 3.0
SUBSTANCE = 1.4
FIRST_PERSON = 1.2
ASKS = -0.9
OPENING = 1.5
SUMMARY = -2.0
