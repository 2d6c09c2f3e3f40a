package synod;

import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.apache.zookeeper.KeeperException;

/** Assertions, bounded waits, and the lines that curator_test.py reads. */
final class Checks {
  /** Seconds: the bound of every wait. */
  static final int PATIENCE = 60;

  interface Step {
    void run() throws Exception;
  }

  static void check(boolean holds, String what) {
    if (!holds) throw new AssertionError("not so: " + what);
  }

  static void equal(Object expected, Object actual) {
    check(Objects.equals(expected, actual), actual + " is " + expected);
  }

  static void fails(KeeperException.Code code, Step step) throws Exception {
    try {
      step.run();
    } catch (KeeperException error) {
      equal(code, error.code());
      return;
    }
    throw new AssertionError("it did not fail with " + code);
  }

  static void eventually(String what, Callable<Boolean> condition) throws Exception {
    long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(PATIENCE);
    while (!condition.call()) {
      check(System.nanoTime() < deadline, "in time, " + what);
      Thread.sleep(10);
    }
  }

  static Future<Void> inBackground(Step step) {
    FutureTask<Void> task = new FutureTask<>(() -> {
      step.run();
      return null;
    });
    new Thread(task).start();
    return task;
  }

  static void join(Future<Void> task) throws Exception {
    task.get(PATIENCE, TimeUnit.SECONDS);
  }

  /** Prints "passed NAME", or "failed NAME" and why. */
  static void report(String name, Step step) {
    try {
      step.run();
      System.out.println("passed " + name);
    } catch (Exception | AssertionError error) {
      System.out.println("failed " + name);
      error.printStackTrace(System.out);
    }
  }
}
