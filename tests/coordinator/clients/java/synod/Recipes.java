package synod;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static synod.Checks.PATIENCE;
import static synod.Checks.check;
import static synod.Checks.equal;
import static synod.Checks.eventually;
import static synod.Checks.inBackground;
import static synod.Checks.join;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.atomic.AtomicValue;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.DistributedBarrier;
import org.apache.curator.framework.recipes.barriers.DistributedDoubleBarrier;
import org.apache.curator.framework.recipes.cache.ChildData;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.framework.recipes.cache.PathChildrenCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.leader.LeaderSelector;
import org.apache.curator.framework.recipes.leader.LeaderSelectorListenerAdapter;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;
import org.apache.curator.framework.recipes.nodes.PersistentNode;
import org.apache.curator.framework.recipes.nodes.PersistentTtlNode;
import org.apache.curator.framework.recipes.shared.SharedCount;
import org.apache.curator.retry.RetryOneTime;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.data.Stat;
import synod.Checks.Step;

/**
 * Curator's recipes. Each method sets one going at a path whose parents do not exist, and returns
 * what must hold once a server has been killed.
 */
final class Recipes {
  private final List<CuratorFramework> clients;
  private final CuratorFramework one;
  private final CuratorFramework two;
  private final AtomicInteger lostConnections;

  Recipes(List<CuratorFramework> clients, AtomicInteger lostConnections) {
    this.clients = clients;
    this.one = clients.get(0);
    this.two = clients.get(1);
    this.lostConnections = lostConnections;
  }

  private interface Work {
    void doOnce(CuratorFramework client) throws Exception;
  }

  /** Each client repeats the work. The result has each do it twice more, and stops them. */
  private Step keepBusy(Work work) throws Exception {
    AtomicBoolean stopping = new AtomicBoolean();
    AtomicInteger begun = new AtomicInteger();
    List<Future<Void>> workers = new ArrayList<>();
    for (CuratorFramework client : clients) {
      workers.add(inBackground(() -> {
        work.doOnce(client);
        begun.incrementAndGet();
        while (!stopping.get()) work.doOnce(client);
        work.doOnce(client);
        work.doOnce(client);
      }));
    }
    eventually("all are at work",
        () -> begun.get() == clients.size() || workers.stream().anyMatch(Future::isDone));
    return () -> {
      stopping.set(true);
      for (Future<Void> worker : workers) join(worker);
    };
  }

  private Stat stat(String path) throws Exception {
    return one.checkExists().forPath(path);
  }

  private void awaitChildren(String path, int count) throws Exception {
    eventually(path + " has " + count + " children", () -> {
      Stat stat = stat(path);
      return stat != null && stat.getNumChildren() == count;
    });
  }

  Step contendedMutex(String path) throws Exception {
    AtomicInteger holders = new AtomicInteger();
    return keepBusy(client -> {
      InterProcessMutex mutex = new InterProcessMutex(client, path);
      check(mutex.acquire(PATIENCE, SECONDS), "the mutex is acquired");
      equal(1, holders.incrementAndGet());
      Thread.sleep(20);
      holders.decrementAndGet();
      mutex.release();
    });
  }

  Step heldMutex(String path) throws Exception {
    InterProcessMutex held = new InterProcessMutex(one, path);
    check(held.acquire(PATIENCE, SECONDS), "the mutex is acquired");
    Future<Void> waiter = inBackground(() -> {
      InterProcessMutex mutex = new InterProcessMutex(two, path);
      mutex.acquire();
      mutex.release();
    });
    awaitChildren(path, 2);
    return () -> {
      check(!waiter.isDone(), "the second still waits");
      held.release();
      join(waiter);
      eventually("the empty container is removed", () -> stat(path) == null);
    };
  }

  Step readWriteLock(String path) throws Exception {
    List<InterProcessMutex> readers = new ArrayList<>();
    for (CuratorFramework client : clients) {
      InterProcessMutex reader = new InterProcessReadWriteLock(client, path).readLock();
      check(reader.acquire(PATIENCE, SECONDS), "readers share it");
      readers.add(reader);
    }
    return () -> {
      InterProcessMutex writer = new InterProcessReadWriteLock(two, path).writeLock();
      for (InterProcessMutex reader : readers) {
        check(!writer.acquire(10, MILLISECONDS), "a reader shuts out the writer");
        reader.release();
      }
      check(writer.acquire(PATIENCE, SECONDS), "the writer gets it");
      writer.release();
    };
  }

  Step semaphore(String path) throws Exception {
    Lease first = new InterProcessSemaphoreV2(one, path, 2).acquire(PATIENCE, SECONDS);
    Lease second = new InterProcessSemaphoreV2(two, path, 2).acquire(PATIENCE, SECONDS);
    return () -> {
      Future<Void> third = inBackground(
          () -> new InterProcessSemaphoreV2(clients.get(2), path, 2).acquire().close());
      awaitChildren(path + "/leases", 3);
      check(!third.isDone(), "the third waits");
      first.close();
      join(third);
      second.close();
    };
  }

  Step leaderLatch(String path) throws Exception {
    List<LeaderLatch> latches = new ArrayList<>();
    for (CuratorFramework client : clients) {
      LeaderLatch latch = new LeaderLatch(client, path, "latch " + latches.size());
      latch.start();
      latches.add(latch);
    }
    awaitChildren(path, latches.size());
    awaitLeader(latches);
    return () -> {
      while (!latches.isEmpty()) {
        LeaderLatch leader = awaitLeader(latches);
        leader.close();
        latches.remove(leader);
      }
    };
  }

  private static LeaderLatch awaitLeader(List<LeaderLatch> latches) throws Exception {
    List<LeaderLatch> leaders = new ArrayList<>();
    eventually("one latch leads, and all name it", () -> {
      leaders.clear();
      latches.stream().filter(LeaderLatch::hasLeadership).forEach(leaders::add);
      for (LeaderLatch latch : latches) {
        if (leaders.size() != 1 || !latch.getLeader().getId().equals(leaders.get(0).getId())) {
          return false;
        }
      }
      return true;
    });
    return leaders.get(0);
  }

  Step leaderSelector(String path) throws Exception {
    Semaphore stepDown = new Semaphore(0);
    AtomicInteger leaders = new AtomicInteger();
    AtomicBoolean overlapped = new AtomicBoolean();
    Set<CuratorFramework> served = ConcurrentHashMap.newKeySet();
    List<LeaderSelector> selectors = new ArrayList<>();
    for (CuratorFramework client : clients) {
      LeaderSelectorListenerAdapter listener = new LeaderSelectorListenerAdapter() {
        @Override
        public void takeLeadership(CuratorFramework leader) throws InterruptedException {
          if (leaders.incrementAndGet() != 1) overlapped.set(true);
          try {
            stepDown.acquire();
            served.add(leader);
          } finally {
            leaders.decrementAndGet();
          }
        }
      };
      LeaderSelector selector = new LeaderSelector(client, path, listener);
      selector.autoRequeue();
      selector.start();
      selectors.add(selector);
    }
    awaitChildren(path, selectors.size());
    eventually("a selector leads", () -> leaders.get() == 1);
    return () -> {
      eventually("each has led", () -> {
        if (stepDown.availablePermits() == 0) stepDown.release();
        return served.size() == clients.size();
      });
      selectors.forEach(LeaderSelector::close);
      check(!overlapped.get(), "one leads at a time");
    };
  }

  private static Map<String, String> content(Stream<ChildData> nodes, String root) {
    return nodes.filter(node -> !node.getPath().equals(root)).collect(Collectors.toMap(
        node -> node.getPath().substring(root.length()), node -> new String(node.getData())));
  }

  private void put(String path, String data) throws Exception {
    one.create().orSetData().creatingParentContainersIfNeeded().forPath(path, data.getBytes());
  }

  Step curatorCache(String path) throws Exception {
    List<CuratorCache> caches = new ArrayList<>();
    AtomicInteger initialized = new AtomicInteger();
    for (CuratorFramework client : clients) {
      CuratorCache cache = CuratorCache.build(client, path);
      cache.listenable().addListener(
          CuratorCacheListener.builder().forInitialized(initialized::incrementAndGet).build());
      cache.start();
      caches.add(cache);
    }
    eventually("the caches have started", () -> initialized.get() == caches.size());
    for (String name : List.of("/a", "/a/deep", "/b")) put(path + name, "old");
    awaitCaches(caches, path, Map.of("/a", "old", "/a/deep", "old", "/b", "old"));
    return () -> {
      // Twice, since a cache reads again once after it has reconnected.
      for (String data : List.of("new", "newer")) {
        put(path + "/a/deep", data);
        awaitCaches(caches, path, Map.of("/a", "old", "/a/deep", data, "/b", "old"));
      }
      one.delete().deletingChildrenIfNeeded().forPath(path + "/a");
      put(path + "/b/c", "new");
      awaitCaches(caches, path, Map.of("/b", "old", "/b/c", "new"));
      caches.forEach(CuratorCache::close);
    };
  }

  private static void awaitCaches(List<CuratorCache> caches, String root, Map<String, String> nodes)
      throws Exception {
    for (CuratorCache cache : caches) {
      eventually("a cache holds " + nodes, () -> content(cache.stream(), root).equals(nodes));
    }
  }

  @SuppressWarnings("deprecation")
  Step pathChildrenCache(String path) throws Exception {
    PathChildrenCache cache = new PathChildrenCache(two, path, true);
    cache.start(PathChildrenCache.StartMode.BUILD_INITIAL_CACHE);
    put(path + "/a", "old");
    eventually("it holds the child",
        () -> content(cache.getCurrentData().stream(), path).equals(Map.of("/a", "old")));
    return () -> {
      put(path + "/b", "new");
      one.delete().forPath(path + "/a");
      eventually("it holds the other child",
          () -> content(cache.getCurrentData().stream(), path).equals(Map.of("/b", "new")));
      cache.close();
    };
  }

  Step atomicLong(String path) throws Exception {
    int lostBefore = lostConnections.get();
    Set<Long> taken = ConcurrentHashMap.newKeySet();
    Step stop = keepBusy(client -> {
      AtomicValue<Long> value =
          new DistributedAtomicLong(client, path, new RetryOneTime(1)).increment();
      check(!value.succeeded() || taken.add(value.postValue()), "no value is given twice");
      Thread.sleep(20);
    });
    return () -> {
      stop.run();
      settle(one);
      long total = new DistributedAtomicLong(one, path, new RetryOneTime(1)).get().postValue();
      // An increment whose reply is lost with its connection may have been made.
      long unknown = lostConnections.get() - lostBefore;
      check(!taken.isEmpty() && taken.size() <= total && total <= taken.size() + unknown,
          taken.size() + " increments and " + unknown + " lost connections make " + total);
    };
  }

  Step sharedCount(String path) throws Exception {
    List<SharedCount> counts = new ArrayList<>();
    for (CuratorFramework client : clients) {
      SharedCount count = new SharedCount(client, path, 7);
      count.start();
      counts.add(count);
    }
    return () -> {
      int expected = 7;
      for (SharedCount count : counts) {
        int seen = expected;
        eventually("the count is " + seen, () -> count.getCount() == seen);
        check(count.trySetCount(count.getVersionedValue(), ++expected), "it is raised");
      }
      for (SharedCount count : counts) count.close();
    };
  }

  Step persistentNode(String path) throws Exception {
    PersistentNode node = new PersistentNode(two, CreateMode.EPHEMERAL, false, path, new byte[1]);
    node.start();
    check(node.waitForInitialCreate(PATIENCE, SECONDS), "it is created");
    settle(one);
    long czxid = stat(path).getCzxid();
    return () -> {
      equal(czxid, stat(path).getCzxid());
      one.delete().forPath(path);
      eventually("it is created again", () -> stat(path) != null);
      node.close();
      eventually("it is gone", () -> stat(path) == null);
    };
  }

  Step persistentTtlNode(String path) throws Exception {
    PersistentTtlNode node = new PersistentTtlNode(two, path, 1000, new byte[1]);
    node.start();
    check(node.waitForInitialCreate(PATIENCE, SECONDS), "it is created");
    awaitChildren(path, 1);
    return () -> {
      awaitChildren(path, 1);
      node.close();
      eventually("its TTL child and then its container are removed", () -> stat(path) == null);
    };
  }

  Step barrier(String path) throws Exception {
    DistributedBarrier barrier = new DistributedBarrier(one, path);
    barrier.setBarrier();
    List<Future<Void>> waiters = new ArrayList<>();
    for (CuratorFramework client : clients) {
      settle(client);
      waiters.add(inBackground(new DistributedBarrier(client, path)::waitOnBarrier));
    }
    return () -> {
      check(waiters.stream().noneMatch(Future::isDone), "all still wait");
      barrier.removeBarrier();
      for (Future<Void> waiter : waiters) join(waiter);
    };
  }

  /** They are inside during the kill. Curator gives up entering when a connection is lost. */
  Step doubleBarrier(String path) throws Exception {
    List<DistributedDoubleBarrier> members = new ArrayList<>();
    for (CuratorFramework client : clients) {
      members.add(new DistributedDoubleBarrier(client, path, clients.size()));
    }
    List<Future<Void>> entering = new ArrayList<>();
    for (DistributedDoubleBarrier member : members) {
      if (!entering.isEmpty()) awaitChildren(path, entering.size());
      check(entering.stream().noneMatch(Future::isDone), "none enters before the last");
      entering.add(inBackground(member::enter));
    }
    for (Future<Void> member : entering) join(member);
    return () -> {
      List<Future<Void>> leaving = new ArrayList<>();
      for (DistributedDoubleBarrier member : members) {
        check(leaving.stream().noneMatch(Future::isDone), "none leaves before the last");
        leaving.add(inBackground(member::leave));
      }
      for (Future<Void> member : leaving) join(member);
    };
  }

  /** After a write of its own, a client is connected, has its watches, and reads nothing stale. */
  static void settle(CuratorFramework client) throws Exception {
    client.setData().forPath("/");
  }
}
