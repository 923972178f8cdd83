"""The keys that act on work items, for any screen that has one selected.

What a key opens or calls is imported by that key, so that the first frame need not wait for it.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual.content import Content

from engine.control.work import actions, hand_rules, queue
from engine.control.work.actions import Action
from engine.control.work.queue import Detail, Row
from foundry_tui.app_state import AppState, Draft
from foundry_tui.keys import Keys, key
from foundry_tui.screens.dialogs.dialog import Confirm
from foundry_tui.screens.work.controls import CONTROLS, SHELL, control_keys, control_on
from foundry_tui.screens.work.directing import DirectingScreen
from foundry_tui.screens.work.summary import evidence, mark_of
from foundry_tui.styles import CAUTION, MUTED, flat, styled
from foundry_tui.terminal import lend
from foundry_tui.titles import title_of
from stores.text import counted, one_line, shorten
from stores.work.items import Kind, WorkItem

CONTROL_ACTIONS = {f"control('{action}')": action for action in CONTROLS}
_MOST_LISTED = 6
_MOST_DEFECTS = 3
_ROOM_FOR_DEFECTS = 420


class ControllingScreen(DirectingScreen):
    BINDINGS: ClassVar[Keys] = [
        *control_keys(),
        key("t", "trace", "Trace", "Every step that it took", show=False),
        key("exclamation_mark", "shell", SHELL.label, SHELL.effect, show=False),
        key("y", "copy_id", "Copy id", show=False),
        key("b", "copy_branch", "Copy branch", show=False),
        key("O", "run('report')", "Report", "A workflow run, node by node", show=False),
        key("Z", "run('rewind')", "Rewind", "Takes a workflow run back to a node", show=False),
        key("F", "run('fork')", "Fork", "A new run from one of its nodes", show=False),
    ]

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self.dealt_with = Counter[str]()
        """Pieces under a control, from before it commits until the screen has shown its effect."""

    @property
    def project(self) -> str | None:
        return self.row.item.project if self.row else None

    def targets(self, action: Action) -> Sequence[Row]:
        return [self.row] if self.row else []

    def suggestion(self) -> str | None:
        offered = actions.available(self.row) if self.row and self.row.need else []
        return f"control('{offered[0]}')" if offered else None

    def obstacle(self, action: str) -> str | None:
        control, row = CONTROL_ACTIONS.get(action), self.row
        if control and (targets := self.targets(control)):
            refusals = (actions.refusal(control, actions.target(control, it)) for it in targets)
            return next(filter(None, refusals), None)
        if action.startswith("run("):
            is_run = row and any(it.kind is Kind.WORKFLOW for it in (row.item, *row.linked))
            return None if is_run else "No workflow run is selected."
        if row is None:
            about_an_item = control or action in ("trace", "shell", "copy_id", "copy_branch")
            return "No item is selected." if about_an_item else super().obstacle(action)
        item, branch = row.item, _branch(row.item)
        if action == "copy_branch" and not branch:
            return f"{item.id} has no branch."
        if action == "shell":
            return hand_rules.refusal(row)
        return super().obstacle(action)

    async def action_control(self, name: str) -> None:
        from foundry_tui.screens.dialogs.form import Form
        from foundry_tui.screens.work.applying import FIELDS

        if self.refuses(f"control('{name}')"):
            return
        action = Action(name)
        rows = self.targets(action)
        control = control_on(rows[0], action) if len(rows) == 1 else CONTROLS[action]
        apply = partial(self._apply, action, rows)
        draft = self.app_state.drafts[" ".join([action, *(row.item.id for row in rows)])]
        whom = "the agent of " * (action is Action.TELL)
        what = "this item" if len(rows) == 1 else counted(len(rows), "item")
        title = f"{control.label} {whom}{what}"
        intro = styled(_listed(rows), "\n\n", (f"{control.effect}.", MUTED))
        if action is Action.TELL and rows[0].item.is_asking:
            intro = styled(intro, "\n", (one_line(rows[0].question, 200), "bold"))
        if action is Action.LAND:
            details = [await queue.detail(self.store, row.item.id) for row in rows]
            intro = styled(intro, _unsent(details), _defects(details))
        if action is Action.DECIDE:
            await self._ask(rows[0], draft)
        elif action in FIELDS:
            await self.app.push_screen(
                Form(title, FIELDS[action](self.app_state), apply, draft, intro)
            )
        elif control.confirm:
            confirm = Confirm(f"{title}?", intro)
            await self.app.push_screen(
                confirm, lambda yes: self.attempt(apply({})) if yes else None
            )
        else:
            self.attempt(apply({}))

    async def action_trace(self) -> None:
        from foundry_tui.screens.traces.screen import TracesScreen

        if not self.refuses("trace") and self.row:
            await self.app.push_screen(TracesScreen(self.app_state, self.row.item))

    def action_run(self, verb: str) -> None:
        async def open_dialog(item: WorkItem) -> None:
            from foundry_tui.screens.dialogs import workflow_run  # Loads the workflow language.

            if verb == "report":
                await self.app.push_screen(await workflow_run.report_dialog(self.store, item))
            else:
                form = await workflow_run.going_back_form(self.app_state, item, fork=verb == "fork")
                await self.open_form(form)

        if not self.refuses(f"run('{verb}')") and self.row:
            self.attempt(open_dialog(self.row.item))

    def action_shell(self) -> None:
        from foundry_tui.by_hand import shell_on

        if not self.refuses("shell") and self.row:
            self.attempt(shell_on(self.store, self.row.item.id, partial(lend, self.app)))

    def open_editor(self, path: str, line: int | None) -> None:
        """On the selected work, which takes in whatever is saved."""
        from foundry_tui.by_hand import editor_on

        if self.row:
            self.attempt(
                editor_on(self.store, self.row.item.id, path, line, partial(lend, self.app))
            )

    def action_copy_id(self) -> None:
        if not self.refuses("copy_id") and self.row:
            self._copy(self.row.item.id)

    def action_copy_branch(self) -> None:
        if not self.refuses("copy_branch") and self.row:
            self._copy(str(_branch(self.row.item)))

    def _copy(self, text: str) -> None:
        self.app.copy_to_clipboard(text)
        self.notify(text, title="Copied")

    async def _ask(self, row: Row, draft: Draft) -> None:
        from foundry_tui.screens.dialogs.decision import DecisionForm, OwnerAnswer, OwnerQuestion

        item = row.item

        async def submit(answer: OwnerAnswer) -> str:
            decision = answer.in_words(row.options)
            return await self._apply(Action.DECIDE, [row], {"decision": decision})

        known = evidence(await queue.detail(self.store, item.id))
        question = OwnerQuestion(f"{item.project} asks", row.question, row.options, known)
        await self.app.push_screen(DecisionForm(question, submit, draft))

    async def _apply(self, action: Action, rows: Sequence[Row], entered: Draft) -> str:
        from foundry_tui.screens.work.applying import CALLS

        control, ids = CONTROLS[action], [actions.target(action, row).item.id for row in rows]
        pieces = Counter(row.piece_id for row in rows)
        self.dealt_with += pieces
        try:
            await CALLS[action](self.store, ids, entered)
            self.controlled(rows)
            if self.is_attached:
                await self.reload.now()
        finally:
            self.dealt_with -= pieces
        only = title_of(rows[0].objective)
        return f"{control.done} {only if len(rows) == 1 else counted(len(rows), 'item')}."


def _defects(details: Sequence[Detail]) -> Content:
    """What the owner is about to overrule. It is cut so that the keys stay in view."""
    faulty = [each.episode for each in details if each.episode.defect]
    if not faulty:
        return Content()
    listed = faulty[:_MOST_DEFECTS]
    said = [one_line(str(each.defect), _ROOM_FOR_DEFECTS // len(listed)) for each in listed]
    said += [f"and {len(faulty) - len(listed)} more"] * (faulty != listed)
    heading = f"This lands over {'a defect' if len(faulty) == 1 else f'{len(faulty)} defects'}:"
    return styled("\n\n", (heading, f"bold {CAUTION}"), "\n", "\n".join(said))


def _unsent(details: Sequence[Detail]) -> Content:
    count = sum(len(each.pending_comments) for each in details)
    return styled((f"\n\n{counted(count, 'comment')} will stay unsent." * bool(count), CAUTION))


def _branch(item: WorkItem) -> str | None:
    outcome = item.outcome
    return None if outcome.landed_commit else outcome.preservation_ref or outcome.task_branch


def _listed(rows: Sequence[Row]) -> Content:
    lines = [
        styled(mark_of(row), (f" {row.item.project}  ", MUTED), shorten(flat(row.objective), 56))
        for row in rows[:_MOST_LISTED]
    ]
    rest = [styled((f"and {len(rows) - _MOST_LISTED} more", MUTED))] if rows[_MOST_LISTED:] else []
    return Content("\n").join([*lines, *rest])
