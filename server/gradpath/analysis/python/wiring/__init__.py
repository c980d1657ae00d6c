"""How a project is put together: settings, configuration files, and code that is fetched by name."""
