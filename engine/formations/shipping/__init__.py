"""What follows a landing: pipelines, releases and installs."""
