package soak;

/** Keeps a third of the heap live and allocates flat out, so that threads stall for memory. */
final class Pressure extends Activity {
    private static final int CHUNK_BYTES = 16 << 10;

    private final byte[][] ballast = new byte[(int) (Runtime.getRuntime().maxMemory() / 3 / CHUNK_BYTES)][];

    Pressure() {
        super(1);
    }

    @Override
    void step(int round) {
        Needle needle = plant(0);
        ballast[(int) (round * 7919L % ballast.length)] = new byte[CHUNK_BYTES - round % 4096];
        release(needle);
    }
}
