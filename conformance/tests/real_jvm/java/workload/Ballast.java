package workload;

/** Filler between the objects that matter. Dropping it makes their pages worth relocating. */
final class Ballast {
    private static final int WORDS = 8;
    private static Object[] chain;

    private Ballast() {}

    static synchronized void add() {
        Object[] link = new Object[WORDS];
        link[0] = chain;
        chain = link;
    }

    static synchronized void drop() {
        chain = null;
    }

    /** Leaves no free page, and every page half garbage, so that relocation has no target. */
    static void fillHeap() {
        Object[] garbage = null;
        try {
            while (true) {
                add();
                garbage = new Object[] {garbage, new long[WORDS]};
            }
        } catch (OutOfMemoryError full) {
            garbage = null;
        }
    }
}
