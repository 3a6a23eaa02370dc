package workload;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Threads that hold locks and wait for them in every way, and never move again.
 *
 * <p>From JDK 21 on, most have a virtual twin whose name starts with "v-". The one argument is the
 * library built from locks.c. It talks as {@link Main} does, and answers a line with collections.
 * The compiler must not inline the methods whose names start with "opaque".
 */
public final class Locking {
    private static final int WARM_UP = 20_000;
    private static final Object CONSTANT = new Object();
    private static final Thread MAIN = Thread.currentThread();
    private static final CountDownLatch INITIALISING = new CountDownLatch(2);
    private static final List<Thread> THREADS = new ArrayList<>();

    private static String prefix = "";

    private Locking() {}

    interface Body {
        void run() throws InterruptedException;
    }

    static final class Left {}

    static final class Right {}

    /** The compiler takes it apart, and describes each kind of field in its own way. */
    static final class Scalar {
        int small = 7;
        long large = 1L << 40;
        double real = 0.5;
        Object other;
    }

    static final class Hen {
        static {
            opaqueMeet(INITIALISING);
            new Egg();
        }
    }

    static final class Egg {
        static {
            opaqueMeet(INITIALISING);
            new Hen();
        }
    }

    private static native void enter(Object object);

    private static synchronized native void holdClass(boolean stays);

    private synchronized native void holdThis(Object other, boolean stays);

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        warmUp();
        startTwins();
        startPlatformOnly();
        if (Runtime.version().feature() >= 21) {
            // Each thread that cannot leave its carrier needs one.
            System.setProperty("jdk.virtualThreadScheduler.parallelism", "32");
            Object left = new Left();
            Object right = new Right();
            CountDownLatch pair = new CountDownLatch(2);
            start("mixed", () -> opaqueCross(left, right, pair));
            prefix = "v-";
            start("mixed-rival", () -> opaqueCross(right, left, pair));
            startTwins();
        }
        BufferedReader commands =
                new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        while (commands.readLine() != null) {
            // After three, ZGC starts none of its own to warm up.
            for (int i = 0; i < 3; i++) {
                System.gc();
            }
            System.out.println("done");
        }
        Runtime.getRuntime().halt(0);
    }

    private static void warmUp() {
        Object left = new Left();
        Object right = new Right();
        Locking receiver = new Locking();
        for (int i = 0; i < WARM_UP; i++) {
            opaqueCross(left, right, null);
            opaqueEliminated(left);
            opaqueConstant();
            receiver.opaqueMethod();
            receiver.holdThis(left, false);
            holdClass(false);
        }
    }

    private static void startTwins() throws Exception {
        Object left = new Left();
        Object right = new Right();
        CountDownLatch pair = new CountDownLatch(2);
        start("left", () -> opaqueCross(left, right, pair));
        start("right", () -> opaqueCross(right, left, pair));
        pair.await();
        start("bystander", () -> opaqueCross(left, right, null));

        Object monitor = new int[0];
        Lock plain = new ReentrantLock();
        Lock writing = new ReentrantReadWriteLock().writeLock();
        CountDownLatch ring = new CountDownLatch(3);
        start("ring-monitor", () -> {
            synchronized (monitor) {
                opaqueMeet(ring);
                plain.lock();
            }
        });
        start("ring-plain", () -> {
            plain.lock();
            opaqueMeet(ring);
            writing.lock();
        });
        start("ring-writing", () -> {
            writing.lock();
            opaqueMeet(ring);
            inlined(monitor);
        });

        Object kept = new Left();
        Object signal = new Right();
        settle(start("notified", () -> await(kept, signal, 0)));
        start("notifier", () -> {
            synchronized (signal) {
                signal.notify();
                inlined(kept);
            }
        });

        start("waiting", () -> await(new Left(), new Right(), 0));
        start("timed", () -> await(new Left(), new Right(), TimeUnit.DAYS.toMillis(1)));
        start("condition", () -> {
            Lock lock = new ReentrantLock();
            lock.lock();
            lock.newCondition().await();
        });
        start("deep", () -> deep(new Left(), 12));
        start("eliminated", () -> opaqueEliminated(new Left()));

        Locking shared = new Locking();
        settle(start("method", shared::opaqueMethod));
        start("method-rival", shared::opaqueMethod);
    }

    private static void startPlatformOnly() throws Exception {
        start("constant", Locking::opaqueConstant);
        start("native-class", () -> holdClass(true));
        start("native-this", () -> new Locking().holdThis(new Left(), true));
        start("hen", () -> new Hen());
        start("egg", () -> new Egg());

        Object left = new Left();
        Object right = new Right();
        CountDownLatch pair = new CountDownLatch(2);
        start("jni", () -> {
            enter(left);
            opaqueMeet(pair);
            enter(right);
        });
        start("jni-rival", () -> opaqueCross(right, left, pair));

        Lock abandoned = new ReentrantLock();
        start("ended", abandoned::lock).join();
        start("forsaken", abandoned::lock);
    }

    private static Thread start(String name, Body body) throws ReflectiveOperationException {
        Runnable task = () -> {
            try {
                body.run();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        };
        Thread thread = new Thread(task);
        if (!prefix.isEmpty()) {
            Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
            thread = (Thread) Class.forName("java.lang.Thread$Builder")
                    .getMethod("unstarted", Runnable.class).invoke(builder, task);
        }
        thread.setName(prefix + name);
        THREADS.add(thread);
        thread.start();
        return thread;
    }

    private static void settle(Thread thread) throws InterruptedException {
        while (thread.getState() != Thread.State.WAITING) {
            Thread.sleep(1);
        }
    }

    private static void opaqueCross(Object first, Object second, CountDownLatch both) {
        synchronized (first) {
            opaqueMeet(both);
            inlined(second);
        }
    }

    private static void inlined(Object object) {
        synchronized (object) {
            opaqueRest();
        }
    }

    private static long opaqueEliminated(Object object) {
        Scalar first = new Scalar();
        first.other = object;
        long[] second = {first.large, 3};
        synchronized (object) {
            synchronized (first) {
                synchronized (second) {
                    inlined(object);
                }
            }
        }
        return first.small + second[1] + (long) first.real + first.other.hashCode() % 1;
    }

    private static void opaqueConstant() {
        inlined(CONSTANT);
    }

    private synchronized void opaqueMethod() {
        opaqueRest();
    }

    /** More locks than a lock stack holds, with one of them entered again and again. */
    private static void deep(Object again, int levels) {
        synchronized (again) {
            // A block that has ended leaves an empty monitor in the frame.
            synchronized (new Right()) {
                synchronized (again) {
                    levels--;
                }
            }
            synchronized (new Right()) {
                if (levels > 0) {
                    deep(again, levels);
                }
                opaqueRest();
            }
        }
    }

    private static void await(Object kept, Object signal, long millis) throws InterruptedException {
        synchronized (kept) {
            synchronized (signal) {
                while (true) {
                    signal.wait(millis);
                }
            }
        }
    }

    /** Returns once all the threads that share the latch have come here. */
    private static void opaqueMeet(CountDownLatch all) {
        if (all != null) {
            all.countDown();
            try {
                all.await();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    private static void opaqueRest() {
        while (Thread.currentThread() != MAIN) {
            LockSupport.park();
        }
    }
}
