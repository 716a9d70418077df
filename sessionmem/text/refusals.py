"""The notices with which producers answer a call that was not allowed to run, or to finish."""

import re

from sessionmem.model import Event

_NOTICE = 400
_LAST_LINES = 6
_OPENINGS = re.compile(
    r"(?:<tool_use_error>|Error: |Wall time: .*\n|tool call error: )*(?:"
    # A person said no, or interrupted.
    r"The user doesn't want to|\[Request interrupted|(?:aborted|interrupted) by user|user (?:rejected|denied|cancelled)"
    r"|Tool execution was not approved|Tool call rejected|(?:exec_command failed .*|.{0,40}?)rejected by (?:the )?user"
    r"|The user rejected this tool|\[Operation Cancelled\]|Command was cancelled by user|(?:Command|Operation) aborted"
    r"|The user (?:rejected permission|declined this)|Tool execution (?:was )?(?:aborted|interrupted)"
    # A rule, a hook or the sandbox did.
    r"|Permission (?:to use|for this)|Claude requested permission|Blocked: |\S*PreToolUse|approval policy is"
    r"|File is in a directory that is denied|This background session hasn't isolated"
    r"|The user has specified a rule which prevents|Permission denied: (?:shell|edit|external_directory)$"
    r"|patch rejected|failed in sandbox|\w+ failed for `.*(?:Denied|Rejected)"
    r"|.*(?:requires? approval|blocked by (?:policy|\w+ hook)|` rejected: )"
    r"|Permission denied and could not request|Tool execution (?:denied|blocked)|Denied by \w+ hook"
    # The producer dropped it with the calls beside it.
    r"|Sibling tool call errored|Cancelled: parallel tool call|Streaming fallback)",
    re.IGNORECASE,
)


def is_refusal(output: str) -> bool:
    """Whether the output of a call that did not succeed is such a notice. It says nothing about the call's merit."""
    return _OPENINGS.match(output[:_NOTICE]) is not None


def failure(event: Event) -> str:
    """What to call an event that did not succeed: `exit 2`, `refused` or `failed`. Empty for any other."""
    if event.exit_code or event.ok is not False:
        return f"exit {event.exit_code}" if event.exit_code else ""
    return "refused" if any(map(is_refusal, event.text.rsplit("\n", _LAST_LINES)[-_LAST_LINES:])) else "failed"
