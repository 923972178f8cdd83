name: fix-until-green
description: Work at a goal until a check passes, then land it
vars:
  goal:               # no default, so it must be given
  check: make test
worktree: true
budget: {max_cost_usd: 5, max_duration: 2h, max_steps: 50}
start: implement
nodes:
  # When the check sends it back here, the agent is shown what the check printed.
  implement:
    type: agent
    prompt: "{{ vars.goal }}"
  check:
    type: tool
    command: sh -c "$CHECK"   # this variable is meant to be run
    env: {CHECK: "{{ vars.check }}"}
    edits: false
edges:
  - {from: implement, to: check}
  - {from: check, to: done, when: outputs.check.ok}
  - {from: check, to: implement, max: 5}
  - {from: check, to: fail}
