-- Each pull request that has been considered for a review, and the latest review that was posted.

CREATE TABLE pull_request_reviews (
    url TEXT PRIMARY KEY,
    body TEXT
);

CREATE TABLE review_watches (
    project TEXT PRIMARY KEY,
    since TEXT NOT NULL
);
