"""The answers that take a scripted agent through an iteration."""

FINDING = {
    "severity": 7,
    "principle": "Don't repeat yourself",
    "category": "design",
    "assessment": "Two parsers read the same file.",
}
ACCEPTED = {"accepted": True, "reason": "They have diverged."}
REJECTED = {"accepted": False, "reason": "It is busy-work."}
PLAN = """echo '1. Merge the parsers.'; echo '{"correctionNeeded": true, "reason": "It is so."}'"""
NOTHING_TO_CORRECT = {"correctionNeeded": False, "reason": "There is only one parser."}
SUMMARY = {"headline": "Merge the two parsers", "summary": "They can no longer disagree."}
ADDS_A_LINE = "echo better >> notes.txt"


def script_iteration(world, **stages):
    usual = {"assessment": FINDING, "triage": ACCEPTED, "plan": PLAN, "summary": SUMMARY}
    world.agent(**usual | {"execution": ADDS_A_LINE} | stages)
