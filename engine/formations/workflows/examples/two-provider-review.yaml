name: two-provider-review
description: Make a change, and revise it until two providers both approve
vars:
  goal:
  first: claude
  second: codex
worktree: true
budget: {max_cost_usd: 10, max_duration: 3h}
start: implement
nodes:
  implement:
    type: agent
    prompt: |
      {{ vars.goal }}
      {% if outputs.tally is defined %}

      The worktree holds an attempt. Resolve what its reviewers found:
      {% for problem in outputs.tally.problems %}
      - {{ problem }}
      {% endfor %}
      {% endif %}
  reviews:
    type: fan_out
    over: "[vars.first, vars.second]"
    each: review
    join: wait_all
  review:
    type: judge
    provider: "{{ item }}"
    tier: deep
    prompt: |
      Review the change against this goal:

      {{ vars.goal }}

      Approve it only if it meets the whole goal and you find no fault. Otherwise list each problem,
      with its file. Matters of taste are not problems.
    schema:
      properties:
        approved: {type: boolean}
        problems: {type: array, items: {type: string}}
      required: [approved, problems]
  tally:
    type: compute
    values:
      ok: outputs.reviews.results | rejectattr('approved') | list | length == 0
      problems: outputs.reviews.results | sum('problems', start=[]) | unique
edges:
  - {from: implement, to: reviews}
  - {from: reviews, to: tally}
  - {from: tally, to: done, when: outputs.tally.ok}
  - {from: tally, to: implement, max: 2}
  - {from: tally, to: fail}
