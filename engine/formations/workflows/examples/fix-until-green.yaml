name: fix-until-green
description: Work at a goal until the project's gates pass, then land it
vars:
  goal:        # no default, so it must be given
  check: ""    # a command to satisfy in place of the gates
worktree: true
budget: {max_cost_usd: 5, max_duration: 2h, max_steps: 50}
start: implement
nodes:
  # When a check sends it back here, the agent is shown what that check printed.
  implement:
    type: agent
    prompt: "{{ vars.goal }}"
  gates:
    type: gates
  check:
    type: tool
    command: sh -c "$CHECK"   # this variable is meant to be run
    env: {CHECK: "{{ vars.check }}"}
    edits: false
edges:
  # An agent that was sent back and changed nothing would do the same again.
  - from: implement
    to: fail
    when: not outputs.implement.changed and (outputs.gates is defined or outputs.check is defined)
  - {from: implement, to: check, when: vars.check}
  - {from: implement, to: gates}
  - {from: gates, to: done, when: outputs.gates.ok}
  - {from: gates, to: implement, max: 5}
  - {from: gates, to: fail}
  - {from: check, to: done, when: outputs.check.ok}
  - {from: check, to: implement, max: 5}
  - {from: check, to: fail}
