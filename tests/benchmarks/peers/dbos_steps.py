"""Prints the seconds that DBOS takes for a chain of no-op steps: DATABASE WARM_UP STEPS."""

import sqlite3
import sys
import time
from contextlib import closing

from dbos import DBOS


@DBOS.step()
def count(number):
    return number + 1


@DBOS.workflow()
def chain(steps):
    number = 0
    while number < steps:
        number = count(number)


database, warm_up, steps = sys.argv[1:]
with closing(sqlite3.connect(database)) as connection:
    connection.execute("PRAGMA journal_mode = WAL")
url = f"sqlite:///{database}"
DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
DBOS.launch()
chain(int(warm_up))
began = time.perf_counter()
chain(int(steps))
print(time.perf_counter() - began)
DBOS.destroy()
