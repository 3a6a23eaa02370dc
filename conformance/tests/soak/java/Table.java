package soak;

/** Replaces needles all over a table, which leaves every page partly live and worth moving. */
final class Table extends Activity {
    private static final int SIZE = 8192;
    private static final int STRIDE = 4099;

    private final Needle[] needles = new Needle[SIZE];
    /** Neighbours of many sizes, so that an object that slides down often overlaps its old place. */
    private final Object[][] padding = new Object[SIZE][];

    Table() {
        super(SIZE);
        for (int slot = 0; slot < SIZE; slot++) {
            fill(slot, slot);
        }
    }

    @Override
    void step(int round) throws InterruptedException {
        int slot = (round * STRIDE) & (SIZE - 1);
        release(needles[slot]);
        fill(slot, round);
        if (round % 1024 == 1023) {
            Thread.sleep(1);
        }
    }

    private void fill(int slot, int round) {
        needles[slot] = plant(slot);
        padding[slot] = new Object[round % 509 == 0 ? 20_000 : 1 + round % 61];
        padding[slot][0] = padding;
    }
}
