-- What has been done about each open pull request, so that nothing on it is acted on twice.

CREATE TABLE followed_pull_requests (url TEXT PRIMARY KEY, body TEXT NOT NULL);
