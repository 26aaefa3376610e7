"""Create a row.

It is a class:`Row` object.  #! broken-role
It has a :class:`Cell`.
"""
