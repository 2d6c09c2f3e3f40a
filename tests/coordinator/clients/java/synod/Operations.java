package synod;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.apache.zookeeper.ZooDefs.Ids.CREATOR_ALL_ACL;
import static org.apache.zookeeper.ZooDefs.Ids.OPEN_ACL_UNSAFE;
import static synod.Checks.PATIENCE;
import static synod.Checks.check;
import static synod.Checks.equal;
import static synod.Checks.eventually;
import static synod.Checks.fails;
import static synod.Checks.report;

import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Collectors;
import org.apache.zookeeper.AddWatchMode;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException.Code;
import org.apache.zookeeper.Op;
import org.apache.zookeeper.OpResult;
import org.apache.zookeeper.WatchedEvent;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.Watcher.WatcherType;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Stat;

/** The requests that Curator's recipes do not make. It takes the address of one server. */
final class Operations {
  private static final byte[] DATA = "data".getBytes();

  private static final class Events implements Watcher {
    private final BlockingQueue<String> queue = new LinkedBlockingQueue<>();

    @Override
    public void process(WatchedEvent event) {
      queue.add(event.getType() + " " + event.getPath());
    }

    void expect(String... events) throws InterruptedException {
      for (String event : events) equal(event, queue.poll(PATIENCE, SECONDS));
    }
  }

  private final ZooKeeper client;
  private final ZooKeeper ann;

  private Operations(String host) throws Exception {
    client = connect(host);
    ann = connect(host);
    ann.addAuthInfo("digest", "ann:secret".getBytes());
  }

  private static ZooKeeper connect(String host) throws Exception {
    ZooKeeper connection = new ZooKeeper(host, 40_000, event -> {});
    eventually("it connects", () -> connection.getState().isConnected());
    return connection;
  }

  private void create(CreateMode mode, String... paths) throws Exception {
    for (String path : paths) client.create(path, DATA, OPEN_ACL_UNSAFE, mode);
  }

  private void awaitRemoval(String path) throws Exception {
    eventually(path + " is removed", () -> client.exists(path, false) == null);
  }

  private void containers() throws Exception {
    create(CreateMode.CONTAINER, "/unused", "/used", "/outer", "/outer/inner");
    create(CreateMode.EPHEMERAL, "/used/child", "/outer/inner/child");
    equal(0L, client.exists("/used", false).getEphemeralOwner());
    Events events = new Events();
    client.addWatch("/outer", events, AddWatchMode.PERSISTENT_RECURSIVE);
    client.delete("/outer/inner/child", -1);
    events.expect(
        "NodeDeleted /outer/inner/child", "NodeDeleted /outer/inner", "NodeDeleted /outer");
    check(client.exists("/unused", false) != null, "one that never had a child stays");
    check(client.exists("/used", false) != null, "one that has a child stays");
  }

  private void ttlNodes() throws Exception {
    Stat stat = new Stat();
    client.create("/long", DATA, OPEN_ACL_UNSAFE, CreateMode.PERSISTENT_WITH_TTL, stat, 3_600_000);
    equal(0L, stat.getEphemeralOwner());
    equal(DATA.length, stat.getDataLength());
    String brief = client.create(
        "/long/n-", DATA, OPEN_ACL_UNSAFE, CreateMode.PERSISTENT_SEQUENTIAL_WITH_TTL, stat, 100);
    equal("/long/n-0000000000", brief);
    awaitRemoval(brief);
    check(client.exists("/long", false) != null, "one whose time has not come stays");
  }

  private void expiringNodesInAMulti() throws Exception {
    List<OpResult> results = client.multi(List.of(
        Op.create("/multi", DATA, OPEN_ACL_UNSAFE, CreateMode.CONTAINER),
        Op.create("/multi/ttl", DATA, OPEN_ACL_UNSAFE, CreateMode.PERSISTENT_WITH_TTL, 100)));
    equal("/multi", ((OpResult.CreateResult) results.get(0)).getPath());
    equal(DATA.length, ((OpResult.CreateResult) results.get(1)).getStat().getDataLength());
    awaitRemoval("/multi");
  }

  private void persistentWatches() throws Exception {
    Events events = new Events();
    client.addWatch("/p", events, AddWatchMode.PERSISTENT);
    create(CreateMode.PERSISTENT, "/p", "/p/child");
    client.setData("/p/child", DATA, -1);
    client.setData("/p", DATA, -1);
    client.delete("/p/child", -1);
    client.delete("/p", -1);
    create(CreateMode.PERSISTENT, "/p");
    events.expect("NodeCreated /p", "NodeChildrenChanged /p", "NodeDataChanged /p",
        "NodeChildrenChanged /p", "NodeDeleted /p", "NodeCreated /p");
  }

  private void recursiveWatches() throws Exception {
    Events events = new Events();
    client.addWatch("/r", events, AddWatchMode.PERSISTENT_RECURSIVE);
    create(CreateMode.PERSISTENT, "/r", "/r/a", "/rr", "/r/a/b");
    ann.create("/r/hidden", DATA, CREATOR_ALL_ACL, CreateMode.PERSISTENT);
    ann.setData("/r/hidden", DATA, -1);
    client.setData("/r/a/b", DATA, -1);
    client.delete("/r/a/b", -1);
    events.expect("NodeCreated /r", "NodeCreated /r/a", "NodeCreated /r/a/b",
        "NodeDataChanged /r/a/b", "NodeDeleted /r/a/b");
  }

  private void removingWatches() throws Exception {
    create(CreateMode.PERSISTENT, "/w");
    Events data = new Events();
    Events children = new Events();
    client.getData("/w", data, null);
    client.getChildren("/w", children);
    client.removeAllWatches("/w", WatcherType.Data, false);
    data.expect("DataWatchRemoved /w");
    fails(Code.NOWATCHER, () -> client.removeAllWatches("/w", WatcherType.Data, false));
    create(CreateMode.PERSISTENT, "/w/child");
    children.expect("NodeChildrenChanged /w");

    // To remove one watcher, the client sends checkWatches.
    client.getData("/w", data, null);
    client.removeWatches("/w", data, WatcherType.Data, false);
    data.expect("DataWatchRemoved /w");

    client.addWatch("/w/child", children, AddWatchMode.PERSISTENT);
    client.removeAllWatches("/w/child", WatcherType.Any, false);
    children.expect("PersistentWatchRemoved /w/child");
    fails(Code.NOWATCHER, () -> client.removeAllWatches("/w/child", WatcherType.Any, false));
  }

  private void multiRead() throws Exception {
    create(CreateMode.PERSISTENT, "/m", "/m/child");
    ann.create("/m-own", DATA, CREATOR_ALL_ACL, CreateMode.PERSISTENT);
    List<OpResult> results = client.multi(List.of(
        Op.getData("/absent"), Op.getData("/m"), Op.getChildren("/m-own"), Op.getChildren("/m")));
    equal(List.of(new OpResult.ErrorResult(Code.NONODE.intValue()),
        new OpResult.GetDataResult(DATA, client.exists("/m", false)),
        new OpResult.ErrorResult(Code.NOAUTH.intValue()),
        new OpResult.GetChildrenResult(List.of("child"))), results);
  }

  private void getEphemerals() throws Exception {
    create(CreateMode.PERSISTENT, "/e");
    create(CreateMode.EPHEMERAL, "/e/other");
    for (String path : List.of("/e/1", "/e2", "/f")) {
      ann.create(path, DATA, OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL);
    }
    equal(Set.of("/e/1", "/e2", "/f"), Set.copyOf(ann.getEphemerals()));
    equal(Set.of("/e/1", "/e2"), Set.copyOf(ann.getEphemerals("/e")));
    equal(List.of(), ann.getEphemerals("/absent"));
  }

  private void getAllChildrenNumber() throws Exception {
    create(CreateMode.PERSISTENT, "/n", "/n/a", "/n/a/b", "/n/c", "/nn", "/nn/a");
    ann.create("/n/own", DATA, CREATOR_ALL_ACL, CreateMode.PERSISTENT);
    equal(4, client.getAllChildrenNumber("/n"));
    equal(0, client.getAllChildrenNumber("/n/c"));
    fails(Code.NOAUTH, () -> client.getAllChildrenNumber("/n/own"));
    fails(Code.NONODE, () -> client.getAllChildrenNumber("/absent"));
  }

  private void whoAmI() throws Exception {
    equal(Set.of("ip 127.0.0.1", "digest ann"), ann.whoAmI().stream()
        .map(info -> info.getAuthScheme() + " " + info.getUser()).collect(Collectors.toSet()));
  }

  public static void main(String[] arguments) throws Exception {
    Operations all = new Operations(arguments[0]);
    report("containers", all::containers);
    report("ttlNodes", all::ttlNodes);
    report("expiringNodesInAMulti", all::expiringNodesInAMulti);
    report("persistentWatches", all::persistentWatches);
    report("recursiveWatches", all::recursiveWatches);
    report("removingWatches", all::removingWatches);
    report("multiRead", all::multiRead);
    report("getEphemerals", all::getEphemerals);
    report("getAllChildrenNumber", all::getAllChildrenNumber);
    report("whoAmI", all::whoAmI);
    System.exit(0);
  }
}
