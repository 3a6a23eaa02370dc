import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import jdk.test.whitebox.WhiteBox;

/** Known stores and known frames, at known points of generational ZGC's cycle. */
public final class Barriers {
    static final int STORES = 40;
    static final int LATE_STORES = 5;
    static final int DEPTH = 12;

    static class Slot {
        int id;
    }

    static final class Old extends Slot {}

    static final class Young extends Slot {}

    /** The frame at each depth holds the marker of that number. */
    static final class Marker extends Slot {}

    static final Semaphore resting = new Semaphore(0);
    static Slot[] slots;
    static Marker[] markers;
    static Object[] ballast = new Object[400];
    static Thread deep;
    static Thread early;
    static Thread late;

    private Barriers() {}

    static <T extends Slot> T numbered(T slot, int id) {
        slot.id = id;
        return slot;
    }

    static int descend(int depth, Runnable bottom) {
        Marker marker = markers[depth];
        int sum = 0;
        if (depth == 0) {
            bottom.run();
        } else {
            sum = descend(depth - 1, bottom);
        }
        return sum + marker.id;
    }

    static void rest() {
        while (true) {
            resting.release();
            LockSupport.park();
        }
    }

    static Thread start(Thread.Builder builder, String name, Runnable work) {
        Thread thread = builder.name(name).start(work);
        await(thread);
        return thread;
    }

    static void await(Thread thread) {
        resting.acquireUninterruptibly();
        while (thread.getState() != Thread.State.WAITING) {
            Thread.yield();
        }
    }

    /** A new thread has an empty buffer. It stores into every second slot from `first` on. */
    static void store(String name, int first, int count) {
        start(Thread.ofPlatform().daemon(), name, () -> {
            for (int index = first; index < 2 * count; index += 2) {
                slots[index] = numbered(new Young(), index);
            }
            rest();
        });
    }

    /** Everything becomes old among ballast, so that dropping the ballast makes it move. */
    static void build() {
        for (int index = 0; index < ballast.length; index++) {
            ballast[index] = new byte[20_000];
        }
        slots = new Slot[2 * STORES];
        markers = new Marker[DEPTH];
        for (int id = 0; id < slots.length; id++) {
            slots[id] = numbered(new Old(), id);
            markers[id % DEPTH] = numbered(new Marker(), id % DEPTH);
        }
        for (int call = 0; call < 500; call++) {
            descend(DEPTH - 1, Thread::onSpinWait);
        }
        deep = start(Thread.ofPlatform().daemon(), "deep", () -> descend(DEPTH - 1, Barriers::rest));
        early = start(Thread.ofVirtual(), "early", () -> descend(DEPTH - 1, Barriers::rest));
        System.gc();
        System.gc();
    }

    /** No handshake empties a buffer after marking, and no marking visits a chunk made then. */
    static void relocate(WhiteBox vm) {
        ballast = null;
        vm.concurrentGCAcquireControl0();
        vm.concurrentGCRunTo0("AFTER CONCURRENT REFERENCE PROCESSING STARTED");
        store("late storer", 1, LATE_STORES);
        late = start(Thread.ofVirtual(), "late", () -> descend(DEPTH - 1, Barriers::rest));
        vm.concurrentGCRunToIdle0();
    }

    public static void main(String[] args) throws IOException {
        WhiteBox vm = new WhiteBox();
        build();
        System.out.println("ready");
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
        for (String command; (command = commands.readLine()) != null; System.out.println("done")) {
            switch (command) {
                case "store" -> store("storer", 0, STORES);
                case "young" -> vm.youngGC();
                case "relocate" -> relocate(vm);
                case "wake" -> {
                    LockSupport.unpark(deep);
                    await(deep);
                }
                default -> throw new IllegalArgumentException(command);
            }
        }
    }
}
