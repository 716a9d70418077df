"""The keys under which an episode is indexed: the files, commits and words that it touches. A word is its own key."""

REVERT = "git:revert"  # It reverts a commit.
path = "path:{}".format
commit = "commit:{:.7}".format  # by its hash
cited = "ref:{}".format  # One of its decisions rests on this event.
subject = "subject:{}".format
committing = "commits:{}".format  # It makes a commit in this session.


def file_name(path: str) -> str:
    return f"name:{path.rpartition('/')[2]}"
