package workload;

import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;

/** Runs beside the collector: heals some pointers, and makes young objects that point at old. */
final class Churn implements Runnable {
    private static final int STRIDE = 61;
    private static final int BURST = 200;
    private static final long REST_NANOS = 200_000;
    private static final Object[] RECENT = new Object[1024];

    private final Thread thread = new Thread(this, "churn");
    private volatile boolean finished;

    void start() {
        thread.start();
    }

    void finish() throws InterruptedException {
        finished = true;
        thread.join();
    }

    @Override
    public void run() {
        for (int index = 0; !finished; LockSupport.parkNanos(REST_NANOS)) {
            for (int i = 0; i < BURST; i++) {
                index = (index + STRIDE) % Shared.read.length;
                RECENT[index % RECENT.length] = new Object[] {Shared.read[index]};
            }
        }
        Arrays.fill(RECENT, null);
    }
}
