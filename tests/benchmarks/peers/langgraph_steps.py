"""Prints the seconds that LangGraph takes for a chain of no-op steps: DATABASE WARM_UP STEPS."""

import sys
import time
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph


class Countdown(TypedDict):
    left: int


graph = StateGraph(Countdown)
graph.add_node("count", lambda state: {"left": state["left"] - 1})
graph.add_edge(START, "count")
graph.add_conditional_edges("count", lambda state: "count" if state["left"] else END)

database, warm_up, steps = sys.argv[1:]
with SqliteSaver.from_conn_string(database) as saver:
    chain = graph.compile(checkpointer=saver)
    for length in (int(warm_up), int(steps)):
        config = {"configurable": {"thread_id": str(length)}, "recursion_limit": length + 1}
        began = time.perf_counter()
        chain.invoke({"left": length}, config, durability="sync")
    print(time.perf_counter() - began)
