"""What a name means at one revision, for upstream's code and the plugin's alike. Only what is asked for is parsed."""
