"""What has happened, as rows that websockets replay."""
