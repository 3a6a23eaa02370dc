package workload;

import java.lang.ref.Reference;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** Parked virtual threads and a mounted one, from JDK 21 on. */
final class VirtualThreads {
    /** Enough for the last ones to park in compiled frames. */
    private static final int PARKED = 600;

    private static final List<Thread> THREADS = new ArrayList<>();
    private static final CountDownLatch MOUNTED = new CountDownLatch(1);

    private VirtualThreads() {}

    static final class InParkedThread {}

    static final class InMountedThread extends Holders.Link {}

    /** A thread that parks inside a class initialiser cannot leave its carrier. */
    static final class Pin {
        static {
            MOUNTED.countDown();
            Holders.restForEver();
        }
    }

    static void start() throws ReflectiveOperationException, InterruptedException {
        if (Runtime.version().feature() < 21) {
            return;
        }
        // An idle carrier would exit after a while, and change the heap under a test.
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "1");
        System.setProperty("jdk.virtualThreadScheduler.maxPoolSize", "1");
        for (int i = 0; i < PARKED; i++) {
            start("parked-" + i, VirtualThreads::parked);
        }
        for (Thread thread : THREADS) {
            Holders.awaitRest(thread);
        }
        start("mounted", VirtualThreads::mounted);
        MOUNTED.await();
    }

    private static void start(String name, Runnable body) throws ReflectiveOperationException {
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        Thread thread = (Thread) start.invoke(null, body);
        thread.setName(name);
        THREADS.add(thread);
    }

    private static void parked() {
        Object held = new InParkedThread();
        Ballast.add();
        Holders.restForEver();
        Reference.reachabilityFence(held);
    }

    private static void mounted() {
        Object held = Holders.chain(InMountedThread::new);
        // Frames from before a yield come back lazily, behind a return barrier.
        Thread.yield();
        Reference.reachabilityFence(new Pin());
        Reference.reachabilityFence(held);
    }
}
