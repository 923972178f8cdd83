"""A client of the Rust daemon, which knows only field numbers, makes every call there is."""

import json
from itertools import takewhile

from tests.support.campaigns import definition
from tests.support.initiatives import ASKS_FIRST, NAME, initiative, projection
from tests.support.rust_client import CALLS, Client
from tests.support.serving import serve
from tests.support.waiting import until
from tests.support.world import DEFECT, WRITES_A_FILE

BY = {"operator_origin": "host laptop: by hand"}
LAPTOP = {"kind": "operator", "ref": "laptop"}
WITH_NO_MEANING = {"RecoverCampaign", "RecoverInitiative", "RecordInitiativeStatus"}
INVALID, NOT_NOW = "INVALID_ARGUMENT", "FAILED_PRECONDITION"
AUDIT = {
    "name": "audit",
    "schedule": {"cron": "0 0 29 2 *"},
    "emit": {"event_type": "tick", "throttle": "audit_only", "payload": {"n": 1}},
}


def test_every_call(world, shared, tracker):
    sentinels = json.loads(world.home.sentinels.read_text())
    world.home.sentinels.write_text(json.dumps(sentinels | {"sentinels": [AUDIT]}))
    engine, [address] = serve(world, "--listen", "127.0.0.1:0", "--allow-control")

    with Client(address) as client:
        keep_the_registry(client, world)
        switch_a_sentinel(client)
        greet(client)
        run_tasks(client, world)
        rehearse_the_night(client)
        pace_the_queue(client)
        steer_campaigns(client, world)
        override_an_initiative(client)
        finish_an_initiative(client, shared, tracker)
        assert {client.status(call) for call in WITH_NO_MEANING} == {"UNIMPLEMENTED"}

    assert client.made == CALLS.keys() - WITH_NO_MEANING
    assert len(CALLS) == 54
    engine.terminate()
    assert engine.wait() == 0
    assert [it for it in engine.log.read_text().splitlines() if not it[:4].isdigit()] == []
    assert "warning" not in engine.log.read_text()


def keep_the_registry(client, world):
    path = str(world.repository("tool").path)
    fields = {"path": path, "agent": "scripted", "push": True, "timeout_secs": 60, "notes": "Ours"}

    added = client.RegistryAdd(name="tool", install_brew="t", installs_skill="false", **fields)

    project = added.project
    assert (project.path, project.branch, project.timeout_secs) == (path, "main", 60)
    assert (project.push, project.iterate, project.install_brew) == (True, False, "t")
    assert project.installs_skill_explicitly_disabled
    assert client.status("RegistryAdd", name="tool", **fields) == "ALREADY_EXISTS"
    assert client.status("RegistryAdd", name="b", stack="cobol", **fields) == INVALID
    assert client.status("RegistryAdd", name="b", path="tool") == INVALID

    cleared = {f"clear_{it}": True for it in ("push", "timeout", "install", "notes")}
    client.RegistryEdit(name="tool", iterate=True, skip="Later", **cleared)

    project = client.RegistryShow(name="tool").project
    assert (project.push, project.iterate, project.skip) == (False, True, "Later")
    assert (project.timeout_secs, project.install_brew, project.notes) == (0, "", "")
    client.RegistryRemove(name="tool")
    assert [it.name for it in client.RegistryList().projects] == ["api", "portal"]
    assert client.status("RegistryShow", name="tool") == "NOT_FOUND"


def switch_a_sentinel(client):
    assert not client.SentinelDisable(name="audit").sentinel.enabled
    assert [it.enabled for it in client.SentinelList().sentinels] == [False]
    assert client.SentinelEnable(name="audit").sentinel.enabled
    shown = client.SentinelShow(name="audit").sentinel
    assert (shown.cron, shown.emit_project) == ("0 0 29 2 *", "system")
    assert (shown.emit_throttle, shown.emit_payload_json) == (1, '{"n":1}')
    assert client.status("SentinelEnable", name="nothing") == "NOT_FOUND"


def finished_trace(client, event_id):
    return until(lambda: (it := client.Trace(event_id=event_id)).found and it, "the trace")


def greet(client):
    """With no more fields than the oldest clients have, and then into a trace of the client's."""
    asked = {"event_type": "greet_requested", "project": "hello"}
    first = client.Emit(**asked, throttle=1, payload_json='{"name": "Ada"}').event_id

    trace = finished_trace(client, first)

    assert [(it.event_type, it.throttle) for it in trace.events] == [
        (f"greeting_{step}", 2) for step in ("requested", "composed", "delivered")
    ]
    composed = trace.block_executions[0]
    assert (composed.block_name, composed.trigger_event_id) == ("Compose Greeting", first)
    assert composed.emitted_event_ids == [trace.events[1].event_id]
    assert "Ada" in json.loads(composed.emitted_payload_jsons[0])["greeting"]

    place = {"trace_id": trace.events[0].trace_id, "parent_span_id": composed.span_id}
    second = client.Emit(**asked, **place, span_id="00000000000000a1", payload_json="null").event_id
    root, *rest = finished_trace(client, second).events
    assert (root.event_id, root.parent_span_id, len(rest)) == (second, composed.span_id, 2)
    span = client.Span(span_id="00000000000000a1")
    assert (span.trace_id, len(span.events), len(span.block_executions)) == (root.trace_id, 3, 2)
    assert list(client.Span(span_id=composed.span_id).block_executions) == [composed]
    assert not any(client.Span(span_id=it).found for it in ("", "ffff"))
    assert not any(client.Trace(event_id=it).found for it in ("", first[:12]))

    ran = [it for day in client.History(project="hello", recent_days=7).days for it in day.traces]
    assert [(it.event_id, it.success) for it in ran] == [(second, True), (first, True)]
    [day] = client.History(date="2020-02-29").days
    assert (day.date, len(day.traces)) == ("2020-02-29", 0)
    assert client.status("History", date="yesterday") == INVALID
    for bad in (
        {"payload_json": "{"},
        {"payload_json": "[]"},
        {"throttle": 3},
        {"trace_id": "a b"},
        {"source": {"kind": "robot", "ref": "x"}},
    ):
        assert client.status("Emit", **asked, **bad) == INVALID, bad


def task(objective, **flags):
    payload = {"project": "api", "workflow": "task", "prompt": objective} | BY | flags
    asked = {"event_type": "execution_requested", "project": "api", "source": LAPTOP}
    return asked | {"payload_json": json.dumps(payload)}


def item_for(client, objective):
    return next(it for it in client.ListWorkItems().items if it.objective == objective)


def run_tasks(client, world):
    working = world.barrier()
    world.agent(f"{working}; {WRITES_A_FILE}", DEFECT)
    stream = client.Watch(project="api")
    client.Emit(event_type="tick", project="elsewhere")
    root = client.Emit(**task("Add a file")).event_id
    working.wait()

    [running] = client.Status(workflow_id=root).workflows
    assert (running.workflow_type, running.state) == ("execution_requested", "running")
    assert ("Execute Plan", "running") in [(it.name, it.state) for it in running.task_blocks]
    assert not client.Status(workflow_id=root[:12]).workflows
    assert not client.Trace(event_id=root).found
    working.open()
    seen = list(takewhile(lambda it: it.event_type != "task_run_completed", stream))
    stream.cancel()
    assert (seen[0].event_id, {it.trace_id for it in seen}) == (root, {running.trace_id})
    assert "Review Task" in [it.block_name for it in finished_trace(client, root).block_executions]

    item = client.GetWorkItem(id=item_for(client, "Add a file").id).item
    assert (item.state, item.verdict, item.source.ref) == ("preserved", "defect", "laptop")
    assert item.origin == "foundry task (host laptop: by hand)"
    assert (item.HasField("preservation_ref"), item.HasField("landed_commit")) == (True, False)
    lifecycle = client.ListWorkItemEvents(id=item.id).events
    assert [it.state for it in lifecycle] == ["queued", "running", "preserved"]
    assert client.status("GetWorkItem", id=item.id[:10]) == "NOT_FOUND"
    assert client.status("HoldWorkItem", id=item.id, **BY) == NOT_NOW
    assert client.status("ResumeWorkItem", id=item.id, depends_on=["wi_x"], **BY) == INVALID

    later = client.ResumeWorkItem(id=item.id, not_before="2999-01-01T00:00:00Z", **BY).item
    assert (later.resumes, later.not_before) == (item.id, "2999-01-01T00:00:00+00:00")
    assert client.CancelWorkItem(id=later.id, **BY).item.state == "cancelled"
    assert client.status("CloseWorkItem", id=item.id, reason="No") == INVALID
    assert client.status("CloseWorkItem", id=item.id, reason=" ", **BY) == INVALID
    closed = client.CloseWorkItem(id=item.id, reason="Not needed", **BY).item.operator_action
    assert (closed.origin, closed.previous_state) == (BY["operator_origin"], "preserved")

    report = client.ReconcileWork()
    assert json.loads(report.completion_json)["success"]
    assert report.markdown
    assert report.digest_path.startswith(str(world.home.reconcile))


def rehearse_the_night(client):
    client.RegistryEdit(name="portal", maintain=True)
    root = client.Emit(
        event_type="maintenance_cycle_started", project="system", throttle=2
    ).event_id

    ran = {(it.project, it.event_type) for it in finished_trace(client, root).events}

    assert {("portal", "project_run_completed"), ("system", "maintenance_summary_written")} <= ran


def pace_the_queue(client):
    assert client.PausePacing(lanes=["interactive"]).pacing.paused_lanes == ["interactive"]
    assert client.status("PausePacing", lanes=["fast"]) == INVALID
    client.Emit(**task("First"))
    first = item_for(client, "First").id
    client.Emit(**task("Second", depends_on=[first], not_before="2999-01-01T00:00:00+00:00"))
    second = item_for(client, "Second")
    assert (list(second.depends_on), second.not_before[:4]) == ([first], "2999")
    assert client.status("Emit", **task("Third", depends_on=["wi_x"])) == INVALID
    assert client.status("Emit", **task("Third", continues=[first])) == NOT_NOW

    held = client.HoldWorkItem(id=first, **BY).item
    assert (held.state, held.operator_action.origin) == ("held", BY["operator_origin"])
    assert [it.id for it in client.ListWorkItems(state="held").items] == [first]
    assert client.ReleaseWorkItem(id=first, **BY).item.reason == "lane paused"
    waiting = client.GetPacing().pacing.waiting_items
    assert [it.id for it in waiting if it.project == "api"] == [first, second.id]
    ours = client.ListWorkItems(source_kind="operator", source_ref="laptop").items
    assert [it.objective for it in ours] == ["First", "Second", "Add a file"]
    assert client.status("ListWorkItems", source_kind="operator") == INVALID
    assert client.status("ListWorkItems", state="asleep") == INVALID
    for item_id in (second.id, first):
        client.CancelWorkItem(id=item_id, **BY)
    assert len(client.PausePacing().pacing.paused_lanes) == 3


def written(**fields):
    return {"definition_json": json.dumps(definition(**{"project": "api"} | fields))}


def steer_campaigns(client, world):
    world.agent(formation=ASKS_FIRST)
    evidence = [{"kind": "gate", "command": "true"}, {"kind": "review", "statement": "Fine."}]
    whole_record = written(done_evidence=evidence, status="active", recovery=None)

    added = client.AddCampaign(**whole_record).campaign

    assert (added.status, added.max_cycles) == ("staged", 3)
    assert [it.required for it in added.done_evidence] == [True, False]
    assert client.status("AddCampaign", **whole_record) == "ALREADY_EXISTS"
    assert client.status("AddCampaign", **written(name="b", project="none")) == NOT_NOW
    assert client.status("AddCampaign", **written(name="b", mission=" ")) == INVALID
    assert client.status("AddCampaign", **written(name="b", colour="red")) == INVALID

    root = client.AdvanceCampaign(name="adopt", **BY).event_id
    again = client.AdvanceCampaign(name="adopt")
    assert (again.event_id, again.in_flight.kind, again.in_flight.event_id) == ("", "advance", root)
    assert not client.ResumePacing().pacing.paused_lanes
    finished_trace(client, root)
    asked = client.GetCampaign(name="adopt").campaign.open_escalation
    assert (asked.question, len(asked.choices)) == ("May customers see internal codes?", 2)
    decided = client.DecideCampaign(name="adopt", decision="No", add_cycles=1).campaign
    assert (decided.status, decided.max_cycles) == ("active", 4)
    assert decided.owner_decisions[0].decision == "No"

    assert client.PauseCampaign(name="adopt").campaign.status == "paused"
    assert client.status("AdvanceCampaign", name="adopt") == NOT_NOW
    assert client.status("ResumeCampaign", name="adopt", add_cycles=2**64 - 1) == NOT_NOW
    assert client.ResumeCampaign(name="adopt").campaign.status == "active"
    assert "formation" in json.loads(client.GetCampaignReport(name="adopt").report_json)["stages"]
    assert client.CompleteCampaign(name="adopt", reason="Done").campaign.status == "completed"
    assert client.status("CancelCampaign", name="adopt", reason="No") == NOT_NOW

    client.AddCampaign(**written(name="other", project="portal"))
    assert client.status("CancelCampaign", name="other") == INVALID
    events = [client.CancelCampaign(name="other", reason="No").event_id for _ in range(2)]
    assert events == [world.events("campaign_cancelled")[0]["id"], ""]
    [listed] = client.ListCampaigns(project="portal").campaigns
    assert (listed.name, listed.status) == ("other", "cancelled")
    assert client.status("GetCampaign", name="none") == "NOT_FOUND"


def override_an_initiative(client):
    def act(**action):
        reply = client.ActOnInitiative(name="plan", **BY, **action)
        assert reply.event_id
        return reply.initiative

    client.PausePacing()
    for name in ("one", "two"):
        client.AddCampaign(**written(name=name))
    asked = {"definition_json": json.dumps(initiative("one", "two", name="plan", brief=None))}
    [member, _] = client.AddInitiative(**asked).initiative.members
    assert (member.project, member.campaign.initiative) == ("api", "plan")
    assert client.status("AddInitiative", **asked) == "ALREADY_EXISTS"
    brief = client.SetInitiativeBrief(name="plan", content="Keep it café.").brief
    read = client.GetInitiativeBrief(name="plan")
    assert (read.brief, read.content) == (brief, "Keep it café.")

    noted = {"initiative": "plan", "kind": "evidence", "text": "Port 5001", "to": ["one"]}
    finding = client.AddFinding(definition_json=json.dumps(noted)).finding
    assert getattr(finding, "from").kind == "owner"
    assert not client.ListFindings(initiative="plan", member="two").findings
    act(relay={"finding_id": finding.id, "members": ["two"]})
    [relayed] = client.ListFindings(initiative="plan", member="two").findings
    assert relayed.text == "Port 5001"
    [hold] = act(hold={"member": "two", "reason": "Wait"}).holds
    assert (hold.member, hold.owner) == ("two", True)
    [reached] = act(milestone={"member": "one", "milestone": "m", "evidence": ["abc"]}).milestones
    assert list(reached.evidence) == ["abc"]
    [question] = act(ask={"question": "Which port?"}).open_questions
    assert client.status("ActOnInitiative", name="plan") == INVALID

    policy = client.RecordInitiativeDecision(name="plan", decision="Be brief").initiative
    assert list(policy.open_questions) == [question]
    answered = client.DecideInitiative(name="plan", decision="5001", add_cycles=2).initiative
    assert (len(answered.open_questions), answered.budget.max_cycles) == (0, 22)
    [sent] = act(dispatch={"project": "portal", "objective": "Check it"}).task_dispatches
    assert BY["operator_origin"] in client.GetWorkItem(id=sent.work_item).item.origin
    assert client.status("CompleteInitiative", name="plan", reason="Done") == NOT_NOW
    assert client.CancelInitiative(name="plan", reason="No").initiative.status == "cancelled"
    client.ResumePacing()


def finish_an_initiative(client, shared, tracker):
    shared.api.publish({"api-reason": "It is there already."})
    tracker.set(**projection("api-reason"))
    gate = {"kind": "gate", "command": "test -d api", "required": True}

    derived = client.DeriveInitiative(
        from_ref=f"et:journey:{NAME}",
        projects=["api", "portal"],
        source_repo=str(shared.api.path),
        integration_gates=[gate],
    ).initiative

    assert getattr(derived.derive_source, "from") == f"et:journey:{NAME}"
    assert client.AdvanceInitiative(name=NAME, **BY).event_id

    def proposed():
        found = client.GetInitiative(name=NAME).initiative
        return found.HasField("completion_proposal") and not found.HasField("steering") and found

    found = until(proposed, "a proposal")
    assert [(it.command, it.passed) for it in found.integration_results] == [("test -d api", True)]
    heads = {it.project: it.head for it in found.completion_proposal.snapshot.repositories}
    assert heads["portal"] == shared.portal.git("rev-parse", "main").strip()
    assert json.loads(found.steering_history[-1].decision_json)["decision"] == "done"
    done = client.CompleteInitiative(name=NAME, reason="It works").initiative
    assert (done.status, done.completion_confirmation.reason) == ("completed", "It works")
    assert done.completion_receipts[0].completed_at
    assert [it.name for it in client.ListInitiatives().initiatives] == [NAME, "plan"]
