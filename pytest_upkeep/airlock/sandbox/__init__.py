"""The sandbox, and the copies and proxies that a sandboxed process uses."""
