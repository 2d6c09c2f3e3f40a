"""Calls on synod-overseer."""
import json

COLLECTIONS = "/solr/admin/collections"


def act(node, action, /, **parameters):
    """A double underscore in a name stands for a dot."""
    named = {name.replace("__", "."): value for name, value in parameters.items()}
    return node.call("GET", COLLECTIONS, {"action": action, **named})


def send(node, body):
    return node.call("POST", "/overseer/messages", body=json.dumps(body))


def must(answer):
    status, reply = answer
    assert (status, reply["responseHeader"]["status"]) == (200, 0), reply
    return reply


def refusal(answer):
    status, reply = answer
    assert (status, reply["error"]["code"], reply["responseHeader"]["status"]) == (400,) * 3, reply
    return reply["error"]["msg"]


def cluster(node):
    return must(act(node, "CLUSTERSTATUS"))["cluster"]


def state_of(node, request_id):
    return must(act(node, "REQUESTSTATUS", requestid=request_id))["status"]["state"]
