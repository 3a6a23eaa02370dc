package workload;

/** Filler between the objects that matter. Dropping it makes their pages worth relocating. */
final class Ballast {
    private static final int WORDS = 8;
    private static final int BLOCK_WORDS = 1000;
    private static Object[] chain;
    private static Object[] kept;
    private static volatile Object[] garbage;

    private Ballast() {}

    /** Adds garbage for the next collection, and as much again for the one after the drop. */
    static synchronized void add() {
        garbage = new Object[WORDS];
        Object[] link = new Object[WORDS];
        link[0] = chain;
        chain = link;
    }

    static synchronized void drop() {
        chain = null;
    }

    /** Leaves no free page, and no page without a live object. */
    static void fillHeap() {
        try {
            while (true) {
                kept = new Object[] {kept, new long[BLOCK_WORDS]};
                chain = new Object[] {chain, new long[BLOCK_WORDS]};
            }
        } catch (OutOfMemoryError full) {
            drop();
        }
    }

    static void emptyHeap() {
        kept = null;
    }
}
