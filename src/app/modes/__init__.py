"""One short module for each `mode=`."""
