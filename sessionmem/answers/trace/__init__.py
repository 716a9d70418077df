"""Why something was done: the decision behind a question, a ref, a file or a commit, with its evidence."""
