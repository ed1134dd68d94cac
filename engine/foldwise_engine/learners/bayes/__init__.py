"""Naive Bayes. Log-likelihoods add feature by feature, so one pass serves every width."""
