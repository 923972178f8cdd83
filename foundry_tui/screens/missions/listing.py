"""The Missions list: each initiative above its campaigns, among other campaigns and buckets."""

from collections.abc import Sequence
from typing import TypeAlias

from textual.content import Content

from engine.control.buckets import BucketRun
from foundry_tui.screens.missions import bucket, initiative_page, summary
from stores.campaign import Campaign
from stores.initiative import Initiative

Listed: TypeAlias = Initiative | Campaign | BucketRun


def in_order(
    initiatives: Sequence[Initiative], campaigns: Sequence[Campaign], runs: Sequence[BucketRun]
) -> list[Listed]:

    def family(initiative: Initiative) -> list[Listed]:
        its = {it.name: it for it in campaigns if it.initiative == initiative.name}
        return [initiative, *(its[it.name] for it in initiative.members if it.name in its)]

    ranked = sorted(initiatives, key=summary.urgency)
    return [
        *(row for it in ranked if not it.status.has_ended for row in family(it)),
        *(run for run in runs if not run.finished_at),
        *sorted((it for it in campaigns if it.initiative is None), key=summary.urgency),
        *(row for it in ranked if it.status.has_ended for row in family(it)),
        *(run for run in runs if run.finished_at),
    ]


def key_of(row: Listed) -> str:
    if isinstance(row, BucketRun):
        return row.id
    return row.name if isinstance(row, Campaign) else initiative_page.key_of(row)


def line(row: Listed, width: int) -> Content:
    if isinstance(row, BucketRun):
        return bucket.run_line(row, width)
    if isinstance(row, Initiative):
        return initiative_page.initiative_line(row, width)
    return summary.campaign_line(row, width)
