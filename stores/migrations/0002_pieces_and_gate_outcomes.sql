-- A piece of work is an item with all that resumes or reverts it, and has its first item's id.
-- One item of each piece `leads`: it stands for the piece in lists and counts.

ALTER TABLE items ADD COLUMN piece TEXT NOT NULL DEFAULT '';
ALTER TABLE items ADD COLUMN leads INTEGER NOT NULL DEFAULT 1;

CREATE TEMP TABLE links AS
SELECT id, coalesce(json_extract(body, '$.resumes'), json_extract(body, '$.reverts')) AS earlier
FROM items WHERE earlier IS NOT NULL;
CREATE INDEX temp.links_by_earlier ON links (earlier);

CREATE TEMP TABLE members (id TEXT PRIMARY KEY, piece TEXT NOT NULL);
WITH RECURSIVE found (id, piece) AS (
    SELECT id, earlier FROM links WHERE earlier NOT IN (SELECT id FROM links)
    UNION ALL
    SELECT links.id, found.piece FROM links JOIN found ON links.earlier = found.id
)
INSERT INTO members SELECT id, piece FROM found;

UPDATE items SET piece = coalesce((SELECT piece FROM members WHERE members.id = items.id), id);
CREATE INDEX items_by_piece ON items (piece);

UPDATE items SET leads = id = (
    SELECT id FROM items AS other WHERE other.piece = items.piece
    ORDER BY
        CASE section WHEN 'running' THEN 0 WHEN 'queued' THEN 1 WHEN 'open' THEN 2 ELSE 3 END,
        state = 'landed' DESC,
        state = 'landed'
            OR json_extract(body, '$.disposition.preservation_ref') IS NOT NULL
            OR (state = 'needs_decision' AND json_extract(body, '$.stranded') IS NULL) DESC,
        julianday(json_extract(body, '$.submitted_at')) DESC,
        json_extract(body, '$.followed_by') IS NULL DESC,
        id DESC
    LIMIT 1
)
WHERE piece IN (SELECT piece FROM members);

CREATE INDEX pieces_by_section ON items (section, placed_at, id) WHERE leads;
CREATE INDEX pieces_by_project ON items (project, section, placed_at, id) WHERE leads;
-- A search reads this alone, and not each row with its long body.
CREATE INDEX pieces_with_words ON items (section, placed_at, id, words, piece, leads) WHERE leads;
CREATE INDEX items_inside_pieces ON items (piece, words) WHERE NOT leads;

-- What the owner said was kept only in the request, after all that they had said before.
CREATE TEMP TABLE notes AS
SELECT items.id, items.piece, events.seq, coalesce(
    json_extract(events.body, '$.payload.resumes.answer'),
    json_extract(events.body, '$.payload.resumes.note'),
    json_extract(events.body, '$.payload.guidance[#-1]')
) AS note
FROM links JOIN items USING (id) JOIN events ON events.id = items.root_event_id
WHERE note != '';
CREATE INDEX temp.notes_by_id ON notes (id);
DELETE FROM notes WHERE seq NOT IN (SELECT min(seq) FROM notes GROUP BY piece, note);

UPDATE items SET (body, words) = (
    SELECT json_set(body, '$.note', note), words || ' ' || casefold(note)
    FROM notes WHERE notes.id = items.id
)
WHERE id IN (SELECT id FROM notes);

DROP TABLE links;
DROP TABLE members;
DROP TABLE notes;

-- What a gate said of a tree, so that trunk is not checked again for each change that fails on it.
CREATE TABLE gate_outcomes (
    repository BLOB NOT NULL,
    tree TEXT NOT NULL,
    setup_command TEXT NOT NULL,
    command TEXT NOT NULL,
    expires_at REAL NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (repository, tree, setup_command, command)
);
CREATE INDEX gate_outcomes_by_expiry ON gate_outcomes (expires_at);
