"""A site's record of everything that has left it.

A departure is recorded before it is sent, so that a crash can overstate what left but never hide it. A run's client
is a child process with the installation's settings, so it calls `actions.record_message` itself, once for each reply.
Recording a reply again, as when it is sent again after a cut connection, changes nothing.
"""
