"""What Solr's status page and go-zookeeper require of the four-letter words."""
import datetime
import re


def _pairs(server, word, separator):
    """A line without a value is an error, except for the heading in conf."""
    lines = [line for line in server.ask(word).splitlines() if not line.startswith("membership:")]
    pairs = [line.rstrip(separator).split(separator) for line in lines]
    assert pairs and all(len(pair) >= 2 for pair in pairs), lines
    return {pair[0]: pair[1] for pair in pairs}


def solr_details(server):
    assert server.ask("ruok").splitlines() == ["imok"]
    return _pairs(server, "mntr", "\t") | _pairs(server, "conf", "=")


def solr_errors(servers):
    """Why the page would not be green for the servers of a cluster."""
    details = [solr_details(server) for server in servers]
    leaders = [one for one in details if one["zk_server_state"] == "leader"]
    if len(leaders) != 1:
        return [f"{len(leaders)} leaders"]
    found = sum(one["zk_server_state"] in ("follower", "observer") for one in details)
    reported = max(float(leaders[0].get(key, 0)) for key in ("zk_followers", "zk_synced_followers"))
    return [] if found == reported else [f"{reported:.0f} followers reported, {found} found"]


def go_statistics(server):
    """The lines of srvr must be these, in this order."""
    forms = {"Zookeeper version": r"[A-Za-z0-9.-]+, built on \d\d/\d\d/\d{4} \d\d:\d\d \w+",
             "Latency min/avg/max": r"\d+/[\d.]+/\d+",
             **dict.fromkeys(["Received", "Sent", "Connections", "Outstanding"], r"\d+"),
             "Zxid": r"0x[0-9a-f]+", "Mode": r"\w+", "Node count": r"\d+"}
    values = dict(line.split(": ", 1) for line in server.ask("srvr").splitlines())
    assert list(values)[:len(forms)] == list(forms)
    for name, form in forms.items():
        assert re.fullmatch(form, values[name]), values
    built = values["Zookeeper version"].split("built on ")[1]
    return values | {"built": datetime.datetime.strptime(built, "%m/%d/%Y %H:%M %Z")}
