"""The `atomatic` command."""
