package workload;

import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.DataFormatException;
import java.util.zip.Inflater;

/** Ways for a JVM to die. */
final class Crashes {
    private Crashes() {}

    /** Hands zlib a buffer at an unmapped address. Needs java.nio opened to this module. */
    static void inNativeCode() throws ReflectiveOperationException, DataFormatException {
        ByteBuffer input = ByteBuffer.allocateDirect(64);
        Field address = Buffer.class.getDeclaredField("address");
        address.setAccessible(true);
        address.setLong(input, 8);
        Inflater inflater = new Inflater();
        inflater.setInput(input);
        inflater.inflate(new byte[64]);
    }

    static void outOfMemory() {
        List<long[]> hoard = new ArrayList<>();
        while (true) {
            hoard.add(new long[1 << 20]);
        }
    }
}
