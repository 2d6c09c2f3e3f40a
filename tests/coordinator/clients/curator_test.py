"""Debian's Curator and ZooKeeper's Java client, against the coordinator and, as a control, against
ZooKeeper itself. scripts/test-curator runs it."""
import pathlib
import subprocess
import threading

import pytest

import monitors
from ensemble import ZOOKEEPER_JAR, ZOOKEEPER_MAIN, Ensemble, coordinator
from processes import PATIENCE, eventually, spawn

JARS = [ZOOKEEPER_JAR, *(f"/usr/share/java/{name}.jar" for name in (
    "curator-client", "curator-framework", "curator-recipes", "guava", "slf4j-api", "slf4j-nop"))]
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]

# Both remove an empty container after about a second, and not a minute.
SYSTEMS = {
    "synod": lambda: {"command": [coordinator()], "settings": ["synod.containerGraceMs=1000"]},
    "zookeeper": lambda: {
        "command": [*JAVA, "-Dznode.container.checkIntervalMs=1000", *ZOOKEEPER_MAIN],
        "settings": ["admin.enableServer=false", "extendedTypesEnabled=true", "preAllocSize=1024",
                     "4lw.commands.whitelist=*"]},
}
RECIPES = ["contendedMutex", "heldMutex", "readWriteLock", "semaphore", "leaderLatch",
           "leaderSelector", "curatorCache", "pathChildrenCache", "atomicLong", "sharedCount",
           "persistentNode", "persistentTtlNode", "barrier", "doubleBarrier"]
OPERATIONS = ["containers", "ttlNodes", "expiringNodesInAMulti", "persistentWatches",
              "recursiveWatches", "removingWatches", "multiRead", "getEphemerals",
              "getAllChildrenNumber", "whoAmI"]


@pytest.fixture(scope="module")
def classpath(tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    sources = (pathlib.Path(__file__).parent / "java/synod").glob("*.java")
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "-cp", ":".join(JARS), "-d", classes,
                    *sources], check=True, timeout=2 * PATIENCE)
    return ":".join([str(classes), *JARS])


@pytest.fixture(scope="module", params=SYSTEMS)
def servers(request, tmp_path_factory):
    with Ensemble(tmp_path_factory.mktemp(request.param), **SYSTEMS[request.param]()) as servers:
        yield servers


def run(classpath, program, hosts, actions):
    """The lines that it prints. One that names an action is answered once that is done."""
    lines = []
    with spawn([*JAVA, "-cp", classpath, f"synod.{program}", hosts], text=True, bufsize=1,
               stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        limit = threading.Timer(4 * PATIENCE, process.kill)
        limit.start()
        try:
            for line in process.stdout:
                lines.append(line.rstrip())
                if lines[-1] in actions:
                    actions[lines[-1]]()
                    process.stdin.write("done\n")
        finally:
            limit.cancel()
            process.kill()
    return lines


@pytest.fixture(scope="module")
def operations(classpath, servers):
    return run(classpath, "Operations", servers.with_role("follower").address, {})


@pytest.fixture(scope="module")
def kills(classpath, servers):
    """The leader is killed first, and then each of the others."""
    leader = servers.leader()
    victims = iter([leader, *servers.others(leader)])

    def kill():
        next(victims).kill()
        servers.leader()
    return run(classpath, "Kills", servers.hosts, {"kill": kill, "restart": servers.heal})


def test_solrs_status_page_would_be_green(servers):
    eventually("a green page", lambda: monitors.solr_errors(servers.servers) == [])


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation(operations, name):
    assert f"passed {name}" in operations, "\n".join(operations)


@pytest.mark.parametrize("name", RECIPES)
def test_recipe_through_the_kill_of_each_server(kills, name):
    assert kills.count(f"passed {name}") == 3, "\n".join(kills)


def test_every_client_lost_its_server_and_kept_its_session(kills):
    assert "passed sessions" in kills, "\n".join(kills)
