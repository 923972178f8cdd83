"""The SQLite database, shared by every Foundry process on a home.

A transaction is an ordinary function that is handed the connection and runs on the connection's
own thread. It cannot await, so it can never stay open across a process, and it costs the event
loop one hop however many statements it has.
"""

import asyncio
import contextvars
import os
import sqlite3
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import cache, partial
from typing import Any, Literal, TypeAlias, TypeVar

from stores import migrations
from stores.disk import api_keys, locks, wake_pipe
from stores.disk.files import create_privately
from stores.errors import DatabaseLost, InvalidInput, SchemaError, StoreError
from stores.home import Home
from stores.record import Record
from stores.recovery import copies, loss, redo_log
from stores.text import storable

T = TypeVar("T")
Tx: TypeAlias = sqlite3.Connection

_BUSY_SECONDS = 60
_MIGRATION_WAIT_SECONDS = 10


class _Watched(sqlite3.Connection):
    """Every value passes here, so no record, nor an alert or a log line made of one, has a key.

    So does every write, on its way to the redo log. SQL must therefore do the same each time it is
    run: the time and random values are bound to it, and never asked of SQLite.
    """

    hidden: api_keys.Keys = ()
    writes: list[redo_log.Statement] | None = None

    def execute(self, sql: str, values: Any = (), /) -> sqlite3.Cursor:
        assert not isinstance(values, dict), "values are masked and logged by position"
        if self.hidden:
            values = [
                api_keys.masked(it, self.hidden) if isinstance(it, str) else it for it in values
            ]
        cursor = super().execute(sql, values)
        if self.writes is not None and not sql.startswith("SELECT"):
            self.writes.append((sql, tuple(values)))
        return cursor

    def executemany(self, sql: str, rows: Iterable[Any], /) -> sqlite3.Cursor:
        for values in rows:
            self.execute(sql, values)
        return self.cursor()


class _Connection:
    """A thread and its connection. Work runs in order, and finishes even if its caller leaves."""

    def __init__(self, target: object) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="sqlite")
        self._opened = self._thread.submit(_open, target)

    def run(self, work: Callable[[Tx], T]) -> Awaitable[T]:
        context = contextvars.copy_context()  # It says who is asking.
        queued = self._thread.submit(context.run, lambda: work(self._opened.result()))
        return asyncio.shield(asyncio.wrap_future(queued))

    async def close(self) -> None:
        closed = self.run(sqlite3.Connection.close)
        self._thread.shutdown(wait=False)
        await closed


def _open(target: object) -> Tx:
    connection = sqlite3.connect(
        str(target), timeout=_BUSY_SECONDS, isolation_level=None, factory=_Watched
    )
    connection.hidden = api_keys.in_environment()
    connection.row_factory = sqlite3.Row
    return connection


def _pragma(setting: str) -> Callable[[Tx], object]:
    return lambda tx: tx.execute(f"PRAGMA {setting}").fetchall()


class Database:
    """Connects on first use. Reading a home that has no database does not create one.

    Every use raises DatabaseLost while the home lacks the database that it had.
    """

    def __init__(self, home: Home) -> None:
        self._home = home
        self._connections: dict[str, _Connection] = {}
        self._connecting = asyncio.Lock()
        self._last_seen: os.stat_result | None = None
        self.after_own_commit: Callable[[], None] = lambda: None
        """How an engine in this process hears of a commit that is not `urgent`."""

    async def read(self, query: Callable[[Tx], T], *, slow: bool = False) -> T:
        """Run `query` on one consistent snapshot. No ordinary read waits for one that is `slow`."""
        return await self._read_on("slow reader" if slow else "reader", query)

    async def copy(self, take: Callable[[Tx], T]) -> T:
        """Like `read`, for what copies every page. That can take a minute, and no read waits."""
        return await self._read_on("copier", take)

    async def transaction(self, change: Callable[[Tx], T], *, urgent: bool = True) -> T:
        """Commit all of `change` or none of it, then wake whoever is listening.

        The engine hears at once of a commit that is `urgent`, and of others a burst at a time.
        """

        def commit_and_ring(tx: Tx) -> tuple[T, bool]:
            changes_before = tx.total_changes
            result = self._within("BEGIN IMMEDIATE", tx, partial(self._logged, change))
            if changed := tx.total_changes != changes_before:
                if urgent:
                    wake_pipe.wake(self._home)
                with suppress(OSError):  # Listeners also poll.
                    self._home.doorbell.touch(mode=0o600)
            return result, changed

        with self._store_errors():
            await self._exists()
            result, changed = await (await self._connection("writer")).run(commit_and_ring)
        if changed and not urgent:
            self.after_own_commit()
        return result

    async def revision(self) -> int:
        """A number that changes whenever any process commits."""
        if not self._home.database.exists() and not loss.has_recorded(self._home):
            return 0
        return await self.read(lambda tx: int(tx.execute("PRAGMA data_version").fetchone()[0]))

    async def loss(self) -> DatabaseLost | None:
        """What a query would raise. Unlike one, it migrates nothing and raises nothing."""
        try:
            with self._store_errors():
                if await self._exists():
                    with closing(_open(self._home.database)) as connection:
                        self._refuse_replaced(connection)
        except StoreError as error:
            return error if isinstance(error, DatabaseLost) else None
        return None

    async def verify(self) -> None:
        """Look for damage in every page, and not only in those that a query meets."""
        await self.read(lambda _: None)
        with self._store_errors():
            if self._last_seen:
                await self._refuse_damaged()

    async def close(self) -> None:
        connections, self._connections = self._connections, {}
        for connection in reversed(connections.values()):
            await connection.close()

    async def _read_on(self, role: str, query: Callable[[Tx], T]) -> T:
        with self._store_errors():
            connection = await self._connection(role if await self._exists() else "blank")
            return await connection.run(lambda tx: self._within("BEGIN", tx, query))

    async def _exists(self) -> bool:
        """An open connection would carry on with a file that is deleted, emptied or replaced."""
        before = self._last_seen
        try:
            found = self._last_seen = loss.look(self._home)
        except DatabaseLost as lost:
            if self._connections and lost.cause == loss.EMPTY:
                # Closing a connection writes pages to the file, which then looks like a database.
                loss.note(self._home, lost.cause)
            raise
        if before and not (found and os.path.samestat(before, found)):
            await self.close()
        elif before and found and found.st_size < before.st_size:
            await self._refuse_damaged()
        return found is not None

    async def _refuse_damaged(self) -> None:
        if damage := await asyncio.to_thread(loss.damage_in, self._home.database):
            raise loss.note(self._home, loss.damaged(damage))

    def _logged(self, change: Callable[[Tx], T], tx: Tx) -> T:
        assert isinstance(tx, _Watched)
        changes_before, after = tx.total_changes, redo_log.position_of(tx)
        tx.writes = []
        try:
            result = change(tx)
            if tx.total_changes != changes_before:
                at = redo_log.move_past(tx, after)
                redo_log.append(self._home, redo_log.Entry(tx.writes, migrations.LATEST, after, at))
        finally:
            tx.writes = None
        return result

    def _within(self, begin: str, tx: Tx, work: Callable[[Tx], T]) -> T:
        tx.execute(begin)
        try:
            self._refuse_newer(migrations.version_of(tx))
            result = work(tx)
            tx.commit()
        finally:
            tx.rollback()
        return result

    async def _connection(self, role: str) -> _Connection:
        async with self._connecting:
            if role not in self._connections:
                # A caller that leaves must not release the lock in the middle of a migration.
                await asyncio.shield(self._connect(role))
            return self._connections[role]

    async def _connect(self, role: str) -> None:
        if role != "blank":
            self._home.create()
            create_privately(self._home.database)
        connection = _Connection(":memory:" if role == "blank" else self._home.database)
        try:
            if role == "blank":
                await connection.run(migrations.migrate)
            else:
                await self._bring_up_to_date(connection)
                await connection.run(_pragma("synchronous = FULL"))
                self._last_seen = self._last_seen or self._home.database.stat()
        except BaseException:
            await connection.close()
            raise
        if self._connections.setdefault(role, connection) is not connection:
            await connection.close()

    async def _bring_up_to_date(self, connection: _Connection) -> None:
        """Migrating takes the engine's lock, so the schema never moves under a running engine."""
        await connection.run(self._refuse_replaced)
        deadline = time.monotonic() + _MIGRATION_WAIT_SECONDS
        while (version := await connection.run(migrations.version_of)) < migrations.LATEST:
            if lock := await locks.take_lock(self._home.engine_lock, timeout=0.05):
                with lock:
                    await connection.run(_pragma("journal_mode = WAL"))
                    await connection.run(self._keep_a_copy)
                    await connection.run(migrations.migrate)
            elif time.monotonic() > deadline:
                raise SchemaError(
                    f"An older Foundry (pid {locks.holder(self._home.engine_lock)}) is using "
                    f"{self._home.database}. Stop it; its agents will carry on."
                )
        self._refuse_newer(version)

    def _refuse_replaced(self, connection: Tx) -> None:
        """The home is read first, since another process can only have moved the database on."""
        has_recorded, last = loss.has_recorded(self._home), redo_log.last_entry(self._home)
        version = migrations.version_of(connection)
        if has_recorded and not version:
            raise DatabaseLost(self._home.database, loss.EMPTY)
        if last and version <= migrations.LATEST and redo_log.position_of(connection) < last.after:
            raise DatabaseLost(self._home.database, loss.BEHIND)

    def _keep_a_copy(self, connection: Tx) -> None:
        if 0 < (version := migrations.version_of(connection)) < migrations.LATEST:
            copies.take(connection, copies.before_migrating(self._home, version))

    def _refuse_newer(self, version: int) -> None:
        if version > migrations.LATEST:
            raise SchemaError(
                f"{self._home.database} was written by a newer Foundry (format {version}; "
                f"this one reads {migrations.LATEST}). Upgrade Foundry."
            )

    @contextmanager
    def _store_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise  # Mistakes in Foundry, not conditions to wait out.
        except sqlite3.DatabaseError as error:
            if loss.is_damage(error):
                loss.look(self._home)  # Being emptied shows as damage too.
                raise loss.note(self._home, loss.damaged(error)) from error
            raise StoreError(f"Cannot use {self._home.database}: {error}.") from error


@contextmanager
def all_or_nothing(tx: Tx) -> Iterator[None]:
    """Undo this part of a transaction if it raises, and leave the rest open."""
    tx.execute("SAVEPOINT part")
    try:
        yield
    except Exception:
        if tx.in_transaction:  # A full disk has rolled everything back already.
            tx.execute("ROLLBACK TO part")
        raise
    tx.execute("RELEASE part")


def save_row(
    tx: Tx, table: Literal["chains", "steps"], record: Record, fixed: tuple[str, ...] = ()
) -> None:
    """`fixed` columns are written only once, so that their indexes are not rewritten."""
    columns = record.__dict__
    values = [v.timestamp() if isinstance(v, datetime) else v for v in columns.values()]
    tx.execute(_upsert(table, tuple(columns), fixed), values)


@cache
def _upsert(table: str, columns: tuple[str, ...], fixed: tuple[str, ...]) -> str:
    changes = (f"{name} = excluded.{name}" for name in columns if name not in ("id", *fixed))
    return (
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        f" ON CONFLICT (id) DO UPDATE SET {', '.join(changes)}"
    )


def expand_id(tx: Tx, table: Literal["events", "items"], tag: str, typed: str) -> str | None:
    """The full id, typed with or without its `tag` such as `wi_`."""
    digits = storable(typed).strip().lower().removeprefix(tag)
    if not digits:
        raise InvalidInput("An id cannot be blank.")
    prefix = tag + digits
    rows = tx.execute(
        f"SELECT id FROM {table} WHERE id >= ? AND id < ? ORDER BY id LIMIT 4",
        (prefix, prefix + "\x7f"),
    )
    matches: list[str] = [row["id"] for row in rows]
    if len(matches) > 1 and matches[0] != prefix:
        raise InvalidInput(f"'{typed}' could be {' or '.join(matches)}. Type more of it.")
    return matches[0] if matches else None
