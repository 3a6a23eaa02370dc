package soak;

/** Locks, hashes and waits on needles, and contends with threads that come and go. */
final class Locks extends Activity {
    private static final int RIVALS = 2;
    private static final int TURNS = 200;
    private static final ThreadLocal<Needle> LOCAL = new ThreadLocal<>();

    private long hashes;

    Locks() {
        super(2 * (RIVALS + 1));
    }

    @Override
    void step(int round) throws InterruptedException {
        Object shared = new Object();
        Thread[] rivals = new Thread[RIVALS];
        for (int i = 0; i < RIVALS; i++) {
            int slot = 2 * (i + 1);
            rivals[i] = new Thread(() -> contend(shared, slot));
            rivals[i].start();
        }
        contend(shared, 0);
        for (Thread rival : rivals) {
            rival.join();
        }
    }

    private void contend(Object shared, int slot) {
        LOCAL.set(plant(slot));
        for (int turn = 0; turn < TURNS; turn++) {
            Needle needle = plant(slot + 1);
            synchronized (needle) {
                synchronized (shared) {
                    hashes += turn % 4 == 0 ? needle.hashCode() : 1;
                    if (turn % 64 == 0) {
                        Thread.yield();
                    }
                }
                if (needle.serial % 1024 == 0) {
                    await(needle);
                }
            }
            release(needle);
        }
        release(LOCAL.get());
    }

    private static void await(Needle needle) {
        try {
            needle.wait(1);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }
}
