name: plan-and-approve
description: Draft a plan, ask you to approve it, then carry it out
vars:
  goal:
worktree: true
budget: {max_cost_usd: 10, max_duration: 3h}
start: plan
nodes:
  plan:
    type: agent
    edits: false
    tier: deep
    prompt: |
      Plan this change, and reply with the plan alone: the files, the steps and the tests.

      {{ vars.goal }}
      {% if outputs.approve is defined %}

      The owner asked for this draft to be revised:

      {{ outputs.plan.text }}
      {% endif %}
  approve:
    type: human
    question: "Carry out this plan?"
    details: "{{ outputs.plan.text }}"
    choices: [approve, revise, abandon]
  implement:
    type: agent
    prompt: |
      {{ vars.goal }}

      Follow this plan, which the owner approved:

      {{ outputs.plan.text }}
edges:
  - {from: plan, to: approve}
  - {from: approve, to: implement, when: "outputs.approve.answer == 'approve'"}
  - {from: approve, to: plan, when: "outputs.approve.answer == 'revise'", max: 3}
  - {from: approve, to: cancel, when: "outputs.approve.answer == 'abandon'"}
  - {from: approve, to: fail}
  - {from: implement, to: done}
