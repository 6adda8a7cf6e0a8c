"""Makes a rewrite work on the release as well."""
