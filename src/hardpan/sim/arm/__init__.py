"""The driven arm against whatever resists it. Every soil model moves the machine with this."""
