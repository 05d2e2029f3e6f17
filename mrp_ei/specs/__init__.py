"""Each verb's settings. A `...Job` adds what only the command and project.toml take."""
