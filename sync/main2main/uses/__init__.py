"""Each way in which the plugin leans on other code, as data that holds at any revision."""
