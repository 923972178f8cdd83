"""What has happened since the last look, once there is enough of it or something is wrong."""
