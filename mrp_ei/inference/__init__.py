"""The formula compiler and the engines that every model shares."""
