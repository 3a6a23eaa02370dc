package workload;

import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;

/** A thread that runs beside the collector. */
final class Churn {
    private static final int STRIDE = 61;
    private static final int BURST = 200;
    private static final long REST_NANOS = 200_000;
    private static final Object[] RECENT = new Object[1024];

    private static Thread thread;
    private static volatile boolean finished;
    private static int index;

    private Churn() {}

    static void start(Runnable step) {
        finished = false;
        thread = new Thread(() -> repeat(step), "churn");
        thread.start();
    }

    static void finish() throws InterruptedException {
        finished = true;
        thread.join();
        Arrays.fill(RECENT, null);
    }

    /** Heals some pointers, and makes young objects that point at old ones. */
    static void allocate() {
        for (int i = 0; i < BURST; i++) {
            index = (index + STRIDE) % Shared.read.length;
            RECENT[index % RECENT.length] = new Object[] {Shared.read[index]};
        }
        LockSupport.parkNanos(REST_NANOS);
    }

    private static void repeat(Runnable step) {
        while (!finished) {
            step.run();
        }
    }
}
