package workload;

import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;

/** Spare class loaders, each kept alive only by an instance of its class. */
final class Plugins {
    private static final int LOADERS = 3;
    private static final List<Runnable> INSTANCES = new ArrayList<>();

    private Plugins() {}

    static final class Loader extends ClassLoader {
        Loader(String name) {
            super(name, null);
        }

        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static void load() throws IOException, ReflectiveOperationException, InterruptedException {
        try (InputStream file = Plugins.class.getResourceAsStream("Plugin.class")) {
            byte[] bytes = file.readAllBytes();
            for (int i = 0; i < LOADERS; i++) {
                Class<?> plugin = new Loader("spare-" + i).define(bytes);
                INSTANCES.add((Runnable) plugin.getConstructor().newInstance());
            }
        }
        Holders.start("plugin", INSTANCES.get(0));
    }
}
