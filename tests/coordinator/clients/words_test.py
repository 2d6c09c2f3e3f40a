"""The four-letter words, as monitoring tools parse them."""
import datetime
import os

import monitors
import wire
from ensemble import coordinator
from processes import HOST, eventually


def test_solr_and_go_zookeeper_understand_a_cluster_and_notice_a_loss(make_ensemble):
    ensemble = make_ensemble(observers=1)
    eventually("a green page", lambda: monitors.solr_errors(ensemble.servers) == [])
    for number, server in enumerate(ensemble.servers, 1):
        details = monitors.solr_details(server)
        assert monitors.go_statistics(server)["Mode"] == details["zk_server_state"]
        assert (details["serverId"], details["clientPort"]) == (str(number), str(server.port))
        assert details["peerType"] == ("1" if number == 4 else "0")
    observer = ensemble.servers[3]
    assert details["server.4"] == f"{HOST}:{observer.port + 1}:{observer.port + 2}:observer"

    leader = ensemble.leader()
    assert monitors.solr_errors(ensemble.servers[:3]) == ["3 followers reported, 2 found"]
    ensemble.others(leader)[0].kill()
    eventually("the loss to be counted", lambda: monitors.solr_errors(ensemble.running()) == [])
    details = monitors.solr_details(ensemble.leader())
    assert (details["zk_synced_followers"], details["zk_synced_observers"]) == ("1", "1")


def test_they_understand_a_standalone_server(standalone, tmp_path):
    server = standalone("tickTime=500\n")
    wire.connect(server).must(wire.create("/x"))
    details = monitors.solr_details(server)
    assert details["zk_server_state"] == "standalone"
    assert (details["dataDir"], details["maxSessionTimeout"]) == (f"{tmp_path}/data/synod", "10000")
    statistics = monitors.go_statistics(server)
    assert statistics["Node count"] == "5"
    built = statistics["built"].replace(tzinfo=datetime.timezone.utc).timestamp()
    assert 0 <= os.stat(coordinator()).st_mtime - built < 60
