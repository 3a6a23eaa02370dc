package soak;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Something that a thread does over and over, while it holds needles in some particular way.
 *
 * <p>Its ledger has the serial number of each needle that it holds. A needle is entered after it is
 * made and struck out before its last use, so at any instant all that are listed are reachable.
 */
abstract class Activity {
    private static final List<Activity> ALL = new ArrayList<>();
    private static final AtomicLong SERIALS = new AtomicLong();

    /** Writing a needle here keeps the compilers from optimising it away. */
    private static volatile Needle escaped;

    private final AtomicLongArray ledger;

    Activity(int slots) {
        ledger = new AtomicLongArray(slots);
        ALL.add(this);
    }

    abstract void step(int round) throws Exception;

    final Needle plant(int slot) {
        Needle needle = new Needle(slot, SERIALS.incrementAndGet());
        escaped = needle;
        escaped = null;
        ledger.set(slot, needle.serial);
        return needle;
    }

    final void release(Needle needle) {
        ledger.set(needle.slot, 0);
        needle.isReleased = true;
    }
}
