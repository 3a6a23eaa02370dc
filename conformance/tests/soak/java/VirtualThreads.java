package soak;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Threads that are frozen and thawed at many depths. Before JDK 21 they are those of a pool. */
final class VirtualThreads extends Activity {
    private static final int THREADS = 12;
    private static final int DEPTH = 24;

    private final ExecutorService executor;

    VirtualThreads() throws ReflectiveOperationException {
        super(THREADS * DEPTH);
        executor = Runtime.version().feature() < 21
                ? Executors.newFixedThreadPool(3)
                : (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    }

    @Override
    void step(int round) throws Exception {
        List<Callable<Integer>> tasks = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            int first = i * DEPTH;
            int depth = (round + i) % DEPTH;
            tasks.add(() -> descend(first, depth));
        }
        for (Future<Integer> result : executor.invokeAll(tasks)) {
            result.get();
        }
    }

    private int descend(int slot, int depth) throws InterruptedException {
        Needle needle = plant(slot);
        if (depth % 5 == 1) {
            Thread.yield();
        }
        int frames = depth == 0 ? rest(needle) : descend(slot + 1, depth - 1) + 1;
        if (depth % 7 == 2) {
            Thread.yield();
        }
        release(needle);
        return frames;
    }

    private int rest(Needle needle) throws InterruptedException {
        synchronized (needle) {
            Thread.sleep(needle.serial % 4 == 0 ? 1 : 0);
        }
        return 1;
    }
}
