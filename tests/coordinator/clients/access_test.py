"""The password, the cluster key, and the refusal of ports that would be open to strangers."""
import subprocess

import pytest
from kazoo.client import KazooClient
from kazoo.exceptions import NoAuthError

import wire
from ensemble import coordinator
from processes import ISOLATED, PATIENCE, eventually, spawn


def test_kazoo_shows_the_password_on_each_connection(guarded):
    stranger = KazooClient(guarded.address)
    client = KazooClient(guarded.address, timeout=PATIENCE, auth_data=[("digest", "synod:sesame")])
    try:
        stranger.start(PATIENCE)
        with pytest.raises(NoAuthError):
            stranger.get_children("/")
        client.start(PATIENCE)
        client.create("/mine", b"data", ephemeral=True)
        guarded.kill()
        guarded.start()
        assert client.retry(client.get, "/mine")[0] == b"data"
        assert client.server_version() == (3, 8, 0)
    finally:
        for each in (stranger, client):
            each.stop()
            each.close()
    assert "sesame" not in guarded.output()


@pytest.mark.parametrize("lines, flags, ways_on", [
    ("clientPortAddress=0.0.0.0", [], ["synod.passwordFile=password"]),
    ("clientPortAddress=0.0.0.0\nsynod.passwordFile=password\nserver.1=0.0.0.0:2888:3888", [],
     ["synod.clusterKeyFile=key"]),
    ("clientPortAddress=0.0.0.0\nsynod.passwordFile=password", ["--admin=0.0.0.0:9101"], [])])
def test_a_port_beyond_loopback_needs_a_secret_or_consent(tmp_path, secret, lines, flags, ways_on):
    secret("password", "sesame")
    secret("key", "0123456789abcdef" * 4)

    def start(more):
        (tmp_path / "zoo.cfg").write_text(f"dataDir=data\nclientPort=2181\n{lines}\n{more}\n")
        with open(tmp_path / "output", "wb") as output:
            process = spawn([*ISOLATED, coordinator(), *flags, "zoo.cfg"], cwd=tmp_path,
                            stdin=subprocess.DEVNULL, stderr=output)
        try:
            eventually("a start or a refusal", lambda: process.poll() is not None
                       or "serving clients" in (tmp_path / "output").read_text())
            return process.poll(), (tmp_path / "output").read_text()
        finally:
            process.kill()
            process.wait()

    code, refusal = start("synod.insecureNetwork=false")
    assert code == 1, refusal
    for line in [*ways_on, "synod.insecureNetwork=true"]:
        assert line.split("=")[0] in refusal
        code, output = start(line)
        assert code is None, output


def test_a_server_without_the_cluster_key_stays_outside(make_ensemble, secret):
    line = f"synod.clusterKeyFile={secret('key', '0123456789abcdef' * 4)}"
    ensemble = make_ensemble(settings=[line])
    outsider = ensemble.servers[0]
    outsider.kill()
    wire.connect(ensemble.leader()).must(wire.create("/x"))
    config = outsider.directory / "zoo.cfg"
    keyed = config.read_text()
    config.write_text(keyed.replace(line, ""))
    outsider.start()
    eventually("a refusal", lambda: "give each node the cluster key" in outsider.output())
    assert outsider.mode() is None
    outsider.kill()
    config.write_text(keyed)
    ensemble.heal()
    assert wire.connect(outsider).exists("/x")
