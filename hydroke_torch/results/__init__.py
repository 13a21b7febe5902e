"""The frozen results of the public calls, and the settings that they were made with."""
