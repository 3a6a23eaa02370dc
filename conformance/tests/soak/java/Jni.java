package soak;

import java.util.zip.Deflater;

/** Holds needles by JNI references alone, in and around calls between Java and C. */
final class Jni extends Activity {
    private final Deflater deflater = new Deflater();
    private final byte[] bytes = new byte[512];

    Jni() {
        super(3);
        System.loadLibrary("soak");
    }

    /** Plants needles in slots 1 and 2, calls {@link #callback}, and releases them. */
    private native void hold(int spins);

    @Override
    void step(int round) {
        Needle needle = plant(0);
        hold(round % 4096);
        release(needle);
    }

    /** The deflater holds its arrays in a critical region, which the collector has to wait for. */
    private void callback() {
        deflater.reset();
        deflater.setInput(bytes);
        deflater.finish();
        deflater.deflate(new byte[64]);
    }
}
