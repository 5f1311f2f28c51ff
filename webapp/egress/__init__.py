"""A site's record of everything that has left it.

A departure is recorded before it is sent, so that a crash can overstate what left but never hide it. A child process
has the installation's settings, so `workers/children/client.py` writes to the database itself, once for each reply:

    django.setup()
    from webapp.egress.actions import record_message

    record_message(coordinator.url, run, message_id, size=len(reply), what="train.update: contribute")
    link.reply(run, message_id, reply)

`what` names the Flower message type and the step of the sum, or says that the reply is a refusal. Recording a reply
again, as when it is sent again after a cut connection, changes nothing.
"""
