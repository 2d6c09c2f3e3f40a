"""Calls on synod-registry."""
import json


def call(node, method, path, service, **parameters):
    texts = {name: json.dumps(value) if isinstance(value, (dict, list)) else value
             for name, value in parameters.items()}
    return node.call(method, "/nacos/v1/ns" + path, {"serviceName": service, **texts})


def must(answer):
    assert answer[0] == 200, answer
    return answer[1]


def refusal(answer):
    assert answer[0] == 400, answer
    return answer[1]


def register(node, service, port, **parameters):
    assert must(call(node, "POST", "/instance", service, ip="192.0.2.1", port=port,
                     **parameters)) == "ok"


def on_instance(node, method, service, port, path="", **parameters):
    return call(node, method, "/instance" + path, service, ip="192.0.2.1", port=port, **parameters)


def hosts(node, service, **parameters):
    listed = must(call(node, "GET", "/instance/list", service, **parameters))["hosts"]
    return {host["port"]: host for host in listed}


def timing(unhealthy_ms, removed_ms):
    return {"preserved.heart.beat.interval": "200", "preserved.heart.beat.timeout": unhealthy_ms,
            "preserved.ip.delete.timeout": removed_ms}
