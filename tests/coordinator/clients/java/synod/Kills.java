package synod;

import static synod.Checks.check;
import static synod.Checks.equal;
import static synod.Checks.report;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.ExponentialBackoffRetry;
import synod.Checks.Step;

/**
 * Runs all recipes through the kill of each server in turn, so that every client loses its own.
 * It takes the servers' addresses. It prints "kill" or "restart", and reads a line when it is done.
 */
final class Kills {
  private interface Recipe {
    Step begin(String path) throws Exception;
  }

  private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));

  private final List<CuratorFramework> clients = new ArrayList<>();
  private final AtomicInteger lostConnections = new AtomicInteger();
  private final Set<CuratorFramework> suspended = ConcurrentHashMap.newKeySet();
  private final Map<String, Recipe> recipes = new LinkedHashMap<>();

  private Kills(String hosts) {
    while (clients.size() < 3) {
      CuratorFramework client =
          CuratorFrameworkFactory.newClient(hosts, new ExponentialBackoffRetry(1000, 3));
      client.getConnectionStateListenable().addListener((unused, state) -> {
        if (state != ConnectionState.SUSPENDED) return;
        lostConnections.incrementAndGet();
        suspended.add(client);
      });
      client.start();
      clients.add(client);
    }
    Recipes all = new Recipes(clients, lostConnections);
    recipes.put("persistentTtlNode", all::persistentTtlNode);
    recipes.put("heldMutex", all::heldMutex);
    recipes.put("readWriteLock", all::readWriteLock);
    recipes.put("semaphore", all::semaphore);
    recipes.put("leaderLatch", all::leaderLatch);
    recipes.put("leaderSelector", all::leaderSelector);
    recipes.put("curatorCache", all::curatorCache);
    recipes.put("pathChildrenCache", all::pathChildrenCache);
    recipes.put("sharedCount", all::sharedCount);
    recipes.put("persistentNode", all::persistentNode);
    recipes.put("barrier", all::barrier);
    recipes.put("doubleBarrier", all::doubleBarrier);
    recipes.put("contendedMutex", all::contendedMutex);
    recipes.put("atomicLong", all::atomicLong);
  }

  private static void ask(String action) throws Exception {
    System.out.println(action);
    check(INPUT.readLine() != null, "the test is still there");
  }

  private List<Long> settledSessions() throws Exception {
    List<Long> sessions = new ArrayList<>();
    for (CuratorFramework client : clients) {
      Recipes.settle(client);
      sessions.add(client.getZookeeperClient().getZooKeeper().getSessionId());
    }
    return sessions;
  }

  private void runRound(int round) throws Exception {
    List<Long> sessions = settledSessions();
    Map<String, Step> endings = new LinkedHashMap<>();
    recipes.forEach((name, recipe) -> report(name + " before the kill",
        () -> endings.put(name, recipe.begin("/" + name + round + "/fresh/path"))));
    ask("kill");
    equal(sessions, settledSessions());
    endings.forEach(Checks::report);
  }

  public static void main(String[] arguments) {
    report("sessions", () -> {
      Kills kills = new Kills(arguments[0]);
      for (int round = 0; round < arguments[0].split(",").length; ++round) {
        kills.runRound(round);
        ask("restart");
      }
      equal(kills.clients.size(), kills.suspended.size());
    });
    System.exit(0);
  }
}
