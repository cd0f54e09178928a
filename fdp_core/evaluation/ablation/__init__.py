"""The paper's tables: which rows they have, training and scoring them, and the published figures."""
