package soak;

/** Starts one collection after another. */
final class Collections extends Activity {
    Collections() {
        super(1);
    }

    @Override
    void step(int round) throws InterruptedException {
        Needle needle = plant(0);
        System.gc();
        Thread.sleep(round % 8);
        release(needle);
    }
}
