-- Finds the few settled items that have a rare word, so that a search need not read them all.
-- It may name too many, since nothing is ever taken out: a search still checks each one's words.
-- Other items are few and are saved often, so they are left out.

CREATE VIRTUAL TABLE settled_words USING fts5(
    id UNINDEXED, words, tokenize = 'trigram case_sensitive 1', detail = none, columnsize = 0
);
INSERT INTO settled_words SELECT id, words FROM items WHERE section = 'settled' ORDER BY rowid;

CREATE TRIGGER index_saved_words BEFORE INSERT ON items
WHEN NEW.section = 'settled' AND NOT EXISTS (
    SELECT 1 FROM items WHERE id = NEW.id AND section = NEW.section AND words = NEW.words
) BEGIN
    INSERT INTO settled_words VALUES (NEW.id, NEW.words);
END;

CREATE TRIGGER index_changed_words AFTER UPDATE OF words ON items
WHEN NEW.section = 'settled' BEGIN
    INSERT INTO settled_words VALUES (NEW.id, NEW.words);
END;
